//go:build !linux

package ledger

import "errors"

// No ledger exists here, so every entry is unlisted.

type file struct{ mem []byte }

func createFile() (*file, error) { return nil, errors.ErrUnsupported }

func (*file) provide(uint32) error          { return errors.ErrUnsupported }
func (f *file) record(index uint32) *record { return &recordsIn(f.mem)[index] }
func (*file) close()                        {}

//go:build !linux

package stream

import "io"

func (*Conn) fillFrom(io.Reader) (n int64, handled bool, err error) { return 0, false, nil }
func (*Conn) drainTo(io.Writer) (n int64, handled bool, err error)  { return 0, false, nil }

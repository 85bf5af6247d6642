//go:build !cgo

package verbs

import "github.com/l5net/l5/internal/reason"

func absent() error { return reason.ErrNoCgo.With("build with CGO_ENABLED=1 and a C compiler") }

func loadVerbs() error { return absent() }

func loadCM() error { return absent() }

func drivenDevices() ([]string, error) { return nil, absent() }

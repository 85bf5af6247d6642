//go:build !linux

package stream

import (
	"io"
	"net"
)

// No link exists here, so these only let the package build.

const firstView = 0

type (
	sourcePosition struct{}
	exposure       struct{}
)

func positionOf(io.Reader) sourcePosition { return sourcePosition{} }
func (sourcePosition) resumeAfter(int64)  {}

func (*Conn) fillFrom(io.Reader) (n int64, handled bool, err error) { return 0, false, nil }
func (*Conn) drainTo(io.Writer) (n int64, handled bool, err error)  { return 0, false, nil }

func (s *state) checkBypass()              { s.exposed.Load() }
func (*state) excuse(call func())          { call() }
func (*state) bypass() error               { return nil }
func (*state) endOfStream(eof error) error { return eof }

func resetsOnClose(net.Conn) bool { return false }

func closeIdle() {}

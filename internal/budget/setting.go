package budget

import "sync/atomic"

// A Setting is one source of the size of Buffers.
type Setting struct{ bytes atomic.Int64 }

// The program's setting comes first, so that a Dial with no Config does not undo it.
var (
	ByProgram     Setting
	ByEnvironment Setting
)

// Set sets the size, or withdraws it for 0.
func (s *Setting) Set(bytes int64) {
	if s.bytes.Load() != bytes { // each dial comes here
		s.bytes.Store(bytes)
		Release(0)
	}
}

package mono

import _ "unsafe" // for go:linkname

// nanotime is the only clock that no bubble fakes, short of a system call. The
// runtime promises to keep it (go.dev/issue/67401).
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64

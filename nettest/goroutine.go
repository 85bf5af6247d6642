package nettest

import (
	"regexp"
	"runtime"
	"strings"
)

// goroutineHeader matches "goroutine 7 [IO wait, 2 minutes]:". Some GOTRACEBACK
// levels put more fields before the bracket.
var goroutineHeader = regexp.MustCompile(`(?m)^goroutine (\d+) [^[\n]*\[([^\]\n]*)`)

func allStacks() string {
	for size := 64 << 10; ; size *= 2 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return string(buf[:n])
		}
	}
}

// goroutineStates maps the id of each goroutine to its scheduler state.
func goroutineStates() map[string]string {
	states := make(map[string]string)
	for _, m := range goroutineHeader.FindAllStringSubmatch(allStacks(), -1) {
		states[m[1]] = m[2]
	}
	return states
}

func currentGoroutine() string {
	buf := make([]byte, 64)
	return strings.Fields(string(buf[:runtime.Stack(buf, false)]))[1]
}

// isParked reports whether a goroutine in that state waits for an event, as
// opposed to a CPU or the garbage collector.
func isParked(state string) bool {
	for _, prefix := range []string{"IO wait", "select", "chan ", "sync.", "semacquire", "sleep"} {
		if strings.HasPrefix(state, prefix) {
			return true
		}
	}
	return false
}

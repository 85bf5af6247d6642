//go:build amd64 || arm64

package faulttest

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A step is the nth time that an end makes a call, counting from 1.
type step struct {
	call call
	nth  int
}

func (s step) String() string { return fmt.Sprintf("%v.%d", s.call, s.nth) }

// A watch answers a process's calls. While armed, it records them as steps, and
// holds one of them for a fault.
type watch struct {
	mu       sync.Mutex // guards all that follows
	armed    bool
	counts   map[call]int
	steps    []step
	at       step
	inject   func() unix.Errno
	injected chan struct{} // nil until the step is reached, and closed when inject returns
}

// serve runs until notices is closed.
func (w *watch) serve(notices *os.File) {
	raw, _ := notices.SyscallConn() // fails only for a nil file
	_ = raw.Read(func(fd uintptr) bool {
		for n, ok := nextNotice(fd); ok; n, ok = nextNotice(fd) {
			injected := w.note(n.call)
			if injected == nil {
				n.answer(fd, verdict{})
				continue
			}
			go func() { // the other threads go on meanwhile
				defer close(injected)
				errno := w.inject()
				_ = raw.Control(func(fd uintptr) { n.answer(fd, verdict{errno: errno}) })
			}()
		}
		return false
	})
}

// note returns w.injected if c is the step for the fault.
func (w *watch) note(c call) chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.armed {
		return nil
	}
	w.counts[c]++
	s := step{c, w.counts[c]}
	if w.steps = append(w.steps, s); s != w.at {
		return nil
	}
	w.injected = make(chan struct{})
	return w.injected
}

// arm makes inject run while the call of step at waits, and decide its error.
func (w *watch) arm(at step, inject func() unix.Errno) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed, w.counts, w.at, w.inject = true, map[call]int{}, at, inject
}

func (w *watch) reached() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.injected != nil
}

// disarm waits for a fault that is under way, and returns the steps so far.
func (w *watch) disarm() []step {
	w.mu.Lock()
	w.armed = false
	w.mu.Unlock()
	if w.reached() {
		<-w.injected
	}
	return w.steps
}

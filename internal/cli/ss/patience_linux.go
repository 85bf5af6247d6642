package ss

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// maxAbandoned bounds the threads that are left waiting for stuck processes.
const maxAbandoned = 8

var errStuck = errors.New("the kernel did not answer, as for a process that waits for a dead file server")

// A patientReader reads those of a process's files in /proc that take one of its locks,
// which it can hold for ever.
type patientReader struct {
	wait      time.Duration
	abandoned int
}

// search returns what has finds in p's file.
func (r *patientReader) search(p *process, name string, has func(io.Reader) bool) (bool, error) {
	if r.abandoned == maxAbandoned {
		return false, errStuck
	}
	dir, err := unix.FcntlInt(uintptr(p.dir), unix.F_DUPFD_CLOEXEC, 0) // the read may outlast p
	if err != nil {
		return false, err
	}
	var found bool
	done := make(chan error, 1)
	go func() {
		own := process{dir: dir}
		defer own.close()
		file, err := own.open(name)
		if err == nil {
			defer file.Close()
			found = has(file)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return found, err
	case <-time.After(r.wait):
		r.abandoned++
		return false, errStuck
	}
}

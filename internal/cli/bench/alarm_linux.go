package bench

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm sleeps to the microsecond. An idle Go process rounds its own timers
// up to a millisecond, which would drown the latencies of a paced run.
type alarm struct {
	file *os.File
	raw  syscall.RawConn
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "alarm")
	raw, _ := file.SyscallConn() // it fails only for a nil file
	return &alarm{file, raw}, nil
}

// sleep never reads the timer, since setting it clears it too. A read would wake
// the runtime's monitor thread, and the transport would be charged for that.
func (a *alarm) sleep(d time.Duration) {
	set := false
	_ = a.raw.Read(func(fd uintptr) (done bool) { // it cannot fail while the file is open
		if set {
			return true
		}
		set = unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) == nil
		return !set
	})
	if !set {
		time.Sleep(d)
	}
}

func (a *alarm) close() { a.file.Close() }

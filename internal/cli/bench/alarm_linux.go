package bench

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm sleeps to the microsecond. An idle Go process rounds its own timers
// up to a millisecond, which would drown the latencies of a paced run.
type alarm struct {
	fd   int
	file *os.File
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	return &alarm{fd, os.NewFile(uintptr(fd), "alarm")}, nil
}

func (a *alarm) sleep(d time.Duration) {
	var expirations [8]byte
	if unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) != nil {
		time.Sleep(d)
		return
	}
	_, _ = a.file.Read(expirations[:]) // it cannot fail while the file is open
}

func (a *alarm) close() { a.file.Close() }

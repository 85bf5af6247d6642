package sock

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Loop is a goroutine that waits for one descriptor in the netpoller.
type Loop struct {
	file *os.File
	done chan struct{}
}

// NewLoop calls drain now, and at each readable edge of fd, which is
// non-blocking. The caller keeps fd, and closes it after Stop.
func NewLoop(fd int, drain func()) (*Loop, error) {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	return loopOn(own, drain), nil
}

func loopOn(fd int, drain func()) *Loop {
	l := &Loop{file: os.NewFile(uintptr(fd), "l5net"), done: make(chan struct{})}
	raw, _ := l.file.SyscallConn() // fails only for a nil file
	go func() {
		defer close(l.done)
		_ = raw.Read(func(uintptr) bool { drain(); return false }) // until Stop
	}()
	return l
}

// Stop ends the goroutine, and waits for it. drain must not call it.
func (l *Loop) Stop() {
	_ = l.file.Close()
	<-l.done
}

// HangUps watches any number of TCP sockets for their end, with one goroutine.
// It reads none of them, so their owners still can.
type HangUps struct {
	epoll int
	loop  *Loop
}

// NewHangUps calls report once for each watched socket that ends. clean says
// that it got a FIN, and no reset or error.
func NewHangUps(report func(tag uint32, clean bool)) (*HangUps, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	_ = unix.SetNonblock(epoll, true) // or package os keeps it out of the netpoller
	events := make([]unix.EpollEvent, 64)
	return &HangUps{epoll, loopOn(epoll, func() {
		for {
			n, _ := unix.EpollWait(epoll, events, 0)
			if n <= 0 {
				return
			}
			for _, e := range events[:n] {
				report(uint32(e.Fd), e.Events == unix.EPOLLRDHUP)
			}
		}
	})}, nil
}

// Watch adds c, until it ends or is closed.
func (h *HangUps) Watch(c syscall.Conn, tag uint32) error {
	return control(c, func(fd int) error {
		e := unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: int32(tag)}
		return os.NewSyscallError("epoll_ctl", unix.EpollCtl(h.epoll, unix.EPOLL_CTL_ADD, fd, &e))
	})
}

// Close ends the watching.
func (h *HangUps) Close() { h.loop.Stop() }

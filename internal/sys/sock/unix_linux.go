package sock

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Unix is a non-blocking Unix stream socket in Go's netpoller. Unlike a
// *net.UnixConn it costs no system calls for addresses, and has calls that
// never wait.
type Unix struct {
	file *os.File
	raw  syscall.RawConn
	fd   int
}

// Package os keeps the errno to itself.
var errUnpolled = errors.New("the netpoller did not take a socket, as when memory or fs.epoll.max_user_watches runs out")

// adopt takes over fd, also if it fails.
func adopt(fd int) (*Unix, error) {
	file := os.NewFile(uintptr(fd), "l5net")
	// Outside the netpoller each wait would end at once, and a link would spin.
	if file.SetReadDeadline(time.Time{}) != nil {
		_ = file.Close()
		return nil, errUnpolled
	}
	raw, _ := file.SyscallConn() // fails only for a nil file
	return &Unix{file: file, raw: raw, fd: fd}, nil
}

const streamType = unix.SOCK_STREAM | unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC

// Dial connects, without waiting, to the first of names that is held. Its
// error wraps ECONNREFUSED if none is, and EAGAIN if name's queue is full.
// The socket refuses descriptors until AllowDescriptors.
func Dial(names ...string) (u *Unix, name string, err error) {
	fd, err := unix.Socket(unix.AF_UNIX, streamType, 0)
	if err != nil {
		return nil, "", os.NewSyscallError("socket", err)
	}
	_ = refuseDescriptors(fd)
	for _, name = range names {
		if err = unix.Connect(fd, &unix.SockaddrUnix{Name: name}); err == nil {
			u, err = adopt(fd)
			return u, name, err
		}
		if !errors.Is(err, unix.ECONNREFUSED) {
			break
		}
	}
	_ = unix.Close(fd)
	return nil, name, os.NewSyscallError("connect", err)
}

// Listen holds name. Its error wraps EADDRINUSE if another socket does. The
// connections that it accepts refuse descriptors, as after RefuseDescriptors.
func Listen(name string) (*Unix, error) {
	fd, err := unix.Socket(unix.AF_UNIX, streamType, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	_ = refuseDescriptors(fd)
	if err = os.NewSyscallError("bind", unix.Bind(fd, &unix.SockaddrUnix{Name: name})); err == nil {
		err = os.NewSyscallError("listen", unix.Listen(fd, 1<<16))
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return adopt(fd)
}

// Pair returns two connected sockets.
func Pair() (a, b *Unix, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, streamType, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	if a, err = adopt(fds[0]); err != nil {
		CloseFD(fds[1])
		return nil, nil, err
	}
	if b, err = adopt(fds[1]); err != nil {
		a.Close()
		return nil, nil, err
	}
	return a, b, nil
}

// Idle returns a socket on which a read always gives EAGAIN, and a write fails.
func Idle() (fd int, err error) {
	// It has no name, so nobody can send to it.
	fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return NoFD, os.NewSyscallError("socket", err)
	}
	return fd, nil
}

// call runs f, which does not block, unless the socket is closed.
func (u *Unix) call(name string, f func(fd int) error) (err error) {
	if u.raw.Control(func(fd uintptr) { err = f(int(fd)) }) != nil {
		return os.ErrClosed
	}
	return os.NewSyscallError(name, err)
}

// TryAccept returns a waiting connection, or nil.
func (u *Unix) TryAccept() (c *Unix, err error) {
	err = u.call("accept4", func(fd int) error {
		// A failing accept4 makes a socket and destroys it; polling is cheaper.
		if poll(fd, unix.POLLIN) == 0 {
			return nil
		}
		accepted, _, err := unix.Accept4(fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
		if err == nil {
			c, err = adopt(accepted)
		} else if errors.Is(err, unix.EAGAIN) {
			return nil
		}
		return err
	})
	return c, err
}

// NoFD stands where no descriptor is passed.
const NoFD = -1

// Send writes a short message whole, with descriptor pass unless that is NoFD.
func (u *Unix) Send(p []byte, pass int) error {
	var rights []byte
	if pass != NoFD {
		rights = unix.UnixRights(pass)
	}
	return u.call("sendmsg", func(fd int) error {
		n, err := unix.SendmsgN(fd, p, rights, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		if err == nil && n < len(p) {
			return io.ErrShortWrite
		}
		return err
	})
}

// TryReceive reads what is waiting. It returns 0 and nil if nothing is, and
// io.EOF at the end. The caller owns passed, the first descriptor that came
// along; others are dropped, and so is one for which the process has no room.
func (u *Unix) TryReceive(p []byte) (n, passed int, err error) {
	passed = NoFD
	ended := false
	err = u.call("recvmsg", func(fd int) error {
		rights := make([]byte, unix.CmsgSpace(4))
		got, rightsLen, _, _, err := unix.Recvmsg(fd, p, rights, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
		switch {
		case err == nil:
			n, ended, passed = got, got == 0, firstRight(rights[:rightsLen])
		case errors.Is(err, unix.ECONNRESET): // the peer closed with bytes unread
			ended = true
		case !errors.Is(err, unix.EAGAIN):
			return err
		}
		return nil
	})
	if ended {
		err = io.EOF
	}
	return n, passed, err
}

func firstRight(control []byte) int {
	first := NoFD
	messages, _ := unix.ParseSocketControlMessage(control)
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			if first == NoFD {
				first = fd
			} else {
				CloseFD(fd)
			}
		}
	}
	return first
}

// CloseFD closes a descriptor that is passed, unless it is NoFD. Closing anything
// but shared memory could take as long as its sender likes, so nobody waits for it.
func CloseFD(fd int) {
	if fd == NoFD {
		return
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err == nil {
		_ = unix.Close(fd)
		return
	}
	_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{})
	go unix.Close(fd)
}

// Await calls done, and again at each readable edge, until it returns true, the
// read deadline passes or the socket is closed.
func (u *Unix) Await(done func() bool) error {
	return u.raw.Read(func(uintptr) bool { return done() })
}

// Readable reports whether TryReceive would return bytes or an error.
func (u *Unix) Readable() bool { return Readable(u) }

// HungUp reports whether the peer will send no more.
func (u *Unix) HungUp() bool {
	hungUp := true
	withFD(u, func(fd uintptr) { hungUp = UnixHungUp(int(fd)) })
	return hungUp
}

// StopSending makes the peer's HungUp true, while this end can still see it close.
func (u *Unix) StopSending() {
	_ = u.call("shutdown", func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
}

// StopReceiving makes the peer's later sends fail, while earlier ones stay
// readable. So both ends know which messages count, whatever their timing.
func (u *Unix) StopReceiving() {
	_ = u.call("shutdown", func(fd int) error { return unix.Shutdown(fd, unix.SHUT_RD) })
}

// RefuseDescriptors stops the peer from passing any, where the kernel can
// (Linux 6.16). Dropping a passed descriptor can block a thread.
func (u *Unix) RefuseDescriptors() { _ = u.call("setsockopt", refuseDescriptors) }

// AllowDescriptors undoes RefuseDescriptors.
func (u *Unix) AllowDescriptors() {
	_ = u.call("setsockopt", func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSRIGHTS, 1) })
}

func refuseDescriptors(fd int) error {
	return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSRIGHTS, 0)
}

// Peer returns the user and process that connected, or that began to listen.
func (u *Unix) Peer() (uid uint32, pid int32, err error) {
	err = u.call("getsockopt", func(fd int) error {
		cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil {
			uid, pid = cred.Uid, cred.Pid
		}
		return err
	})
	return uid, pid, err
}

// FD returns the descriptor, which is valid until Close.
func (u *Unix) FD() int { return u.fd }

// SyscallConn returns the socket's place in the netpoller.
func (u *Unix) SyscallConn() (syscall.RawConn, error) { return u.raw, nil }

// SetReadDeadline bounds Await, also one that has begun.
func (u *Unix) SetReadDeadline(t time.Time) error { return u.file.SetReadDeadline(t) }

// SetWriteDeadline bounds a Write of the SyscallConn.
func (u *Unix) SetWriteDeadline(t time.Time) error { return u.file.SetWriteDeadline(t) }

// Close closes the socket, and waits for the calls inside it to leave.
func (u *Unix) Close() { _ = u.file.Close() }

package stream

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/sock"
)

// A stand-in is one of a pair of Unix sockets, made for one call of a raw
// callback and put in the state of one direction of the stream. The other
// direction never has a byte to give, and fails a write.

// showIncoming calls f with a socket that has waiting, or as much as it holds,
// and then end: nothing for nil, EOF for io.EOF, and otherwise ECONNRESET.
// reported says that f has had the ECONNRESET.
func showIncoming(waiting []byte, end error, f func(fd uintptr)) (taken int, reported bool, err error) {
	near, far, err := sock.Pair()
	if err != nil {
		return 0, false, err
	}
	defer near.Close()
	defer far.Close()

	shown := 0
	if len(waiting) > 0 {
		_ = unix.SetsockoptInt(far.FD(), unix.SOL_SOCKET, unix.SO_SNDBUF, maxView)
		if shown, err = unix.Write(far.FD(), waiting); err != nil {
			return 0, false, os.NewSyscallError("write", err)
		}
	}
	ends := end != nil && shown == len(waiting)
	resets := ends && !errors.Is(end, io.EOF)
	if resets {
		sock.SendByte(near.FD()) // a close with unread bytes is a reset
	}
	if ends {
		far.Close()
	} else {
		far.StopReceiving()
	}

	f(uintptr(near.FD()))

	left, err := unix.IoctlGetInt(near.FD(), unix.SIOCINQ)
	if err != nil {
		return 0, false, os.NewSyscallError("ioctl", err)
	}
	if resets {
		pending, _ := unix.GetsockoptInt(near.FD(), unix.SOL_SOCKET, unix.SO_ERROR)
		reported = pending == 0
	}
	return shown - left, reported, nil
}

// showOutgoing calls f with a socket that takes room bytes at most, and returns
// those that f wrote. room is 0, or link.MinRoom at least. With ended set, writes
// give EPIPE.
func showOutgoing(room int, ended bool, f func(fd uintptr)) (written []byte, err error) {
	near, far, err := sock.Pair()
	if err != nil {
		return nil, err
	}
	defer near.Close()
	defer far.Close()

	// The kernel doubles the size, and then takes pieces of half of that until
	// it is reached. So less than three times the size gets through.
	if err := unix.SetsockoptInt(near.FD(), unix.SOL_SOCKET, unix.SO_SNDBUF, room/3); err != nil {
		return nil, os.NewSyscallError("setsockopt", err)
	}
	filler := 0
	if ended {
		far.StopReceiving()
	} else if room == 0 {
		for sock.SendByte(near.FD()) == 0 {
			filler++
		}
	}

	f(uintptr(near.FD()))

	waiting, err := unix.IoctlGetInt(far.FD(), unix.SIOCINQ)
	if err != nil || waiting == filler {
		return nil, os.NewSyscallError("ioctl", err)
	}
	written = make([]byte, waiting)
	for done, n := 0, 0; done < waiting; done += n {
		if n, err = unix.Read(far.FD(), written[done:]); n <= 0 {
			return nil, errors.Join(io.ErrUnexpectedEOF, os.NewSyscallError("read", err))
		}
	}
	return written[filler:], nil
}

// idleSocket is the stand-in of every stream that has nothing to read. Pools look at
// those all the time, and a new pair would cost many times TCP's look. The
// bootstrap socket will not do: the peer's close resets it, ahead of the last bytes.
var idleSocket = struct {
	sync.Mutex
	fd int
}{fd: sock.NoFD}

// showIdle calls f with that socket. The caller's connection is open.
func showIdle(f func(fd uintptr)) (err error) {
	idleSocket.Lock()
	if idleSocket.fd == sock.NoFD {
		idleSocket.fd, err = sock.Idle()
	}
	fd := idleSocket.fd
	idleSocket.Unlock()
	if err == nil {
		f(uintptr(fd))
	}
	return err
}

// closeIdle runs when no connection is open.
func closeIdle() {
	idleSocket.Lock()
	defer idleSocket.Unlock()
	if idleSocket.fd != sock.NoFD {
		_ = unix.Close(idleSocket.fd)
		idleSocket.fd = sock.NoFD
	}
}

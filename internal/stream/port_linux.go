package stream

import (
	"errors"
	"io"
	"os"
	"reflect"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/racesync"
)

// A transfer reads or writes without blocking. 0 and nil mean that it would have.
type transfer func(p []byte) (int, error)

// A port is the other party to a direct copy.
type port interface {
	// use calls move, and again after each wait, for as long as it is blocked.
	// Its error is one that a Read or Write of the port would give again.
	use(move func(transfer) (blocked bool)) error
}

// plainTypes are those whose Read and Write are known to be no more than the
// system call. A caller's type that embeds one may do anything, so having a
// descriptor is not enough. The others are what io.Copy wraps them in.
var plainTypes = map[string]bool{
	"os.File": true, "net.TCPConn": true, "net.UnixConn": true,
	"os.fileWithoutWriteTo": true, "net.tcpConnWithoutWriteTo": true,
	"os.fileWithoutReadFrom": true, "net.tcpConnWithoutReadFrom": true,
}

type descriptor struct {
	raw syscall.RawConn
	dir link.Dir
}

// descriptorOf returns the port behind c, or nil. c may be nil.
func descriptorOf(c syscall.Conn, dir link.Dir) port {
	if c == nil {
		return nil
	}
	t := reflect.TypeOf(c)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if !plainTypes[t.PkgPath()+"."+t.Name()] {
		return nil
	}
	raw, err := c.SyscallConn()
	prompt := false
	if err != nil || raw.Control(func(fd uintptr) { prompt = neverBlocks(int(fd)) }) != nil || !prompt {
		return nil
	}
	return descriptor{raw, dir}
}

// neverBlocks is true of regular files and non-blocking sockets. Pipes and
// terminals are left to package os, which owes some of them a SIGPIPE.
func neverBlocks(fd int) bool {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return false
	}
	if st.Mode&unix.S_IFMT == unix.S_IFREG {
		return true
	}
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	return kind == unix.SOCK_STREAM && err == nil && flags&unix.O_NONBLOCK != 0
}

func (d descriptor) use(move func(transfer) bool) error {
	name, call, wait := "read", unix.Read, d.raw.Read
	if d.dir == link.Write {
		name, call, wait = "write", unix.Write, d.raw.Write
	}
	return wait(func(fd uintptr) bool {
		return !move(func(p []byte) (int, error) {
			for {
				switch n, err := call(int(fd), p); {
				case n > 0:
					return n, nil
				case err == nil && d.dir == link.Read:
					return 0, io.EOF
				case err == nil:
					return 0, io.ErrShortWrite
				case errors.Is(err, unix.EAGAIN):
					return 0, nil
				case !errors.Is(err, unix.EINTR):
					return 0, os.NewSyscallError(name, err)
				}
			}
		})
	})
}

func sinkOf(w io.Writer) port {
	if c, ok := w.(*Conn); ok {
		return sink{c}
	}
	c, _ := w.(syscall.Conn)
	return descriptorOf(c, link.Write)
}

// sink is the writing side of an upgraded connection as a port.
type sink struct{ c *Conn }

func (k sink) use(move func(transfer) bool) error {
	defer runtime.KeepAlive(k.c)
	s := k.c.s
	if _, lends := s.link.(link.Lender); !lends {
		return errors.ErrUnsupported // its writes need confirming, which Write does
	}
	write := func(p []byte) (int, error) {
		racesync.BeforeSend()
		n, err := s.link.TryWrite(p)
		if err != nil {
			err = s.opError("write", s.translate(err, "write", errPipe))
		}
		return n, err
	}
	s.wr.mu.Lock()
	defer s.wr.mu.Unlock()
	for ; ; s.wr.wait() {
		if err := s.writable(); err != nil || !move(write) {
			return err
		}
	}
}

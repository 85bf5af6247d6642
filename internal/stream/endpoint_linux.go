package stream

import (
	"errors"
	"io"
	"net"
	"os"
	"reflect"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/nethook"
	"github.com/l5net/l5/internal/sys/racesync"
)

// An endpoint is the other party to a direct copy.
type endpoint interface {
	// use calls move, and again after each wait, for as long as it is blocked.
	// Its error is one that a Read or Write of the endpoint would give again.
	use(move func() (blocked bool)) error

	// transfer reads or writes, inside move. It returns 0 and nil where it
	// would have blocked.
	transfer(p []byte) (int, error)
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
	raw  syscall.RawConn
	dir  link.Dir
	file bool

	fd      int
	move    func() bool
	attempt func(fd uintptr) bool
}

// descriptorOf returns the endpoint behind c, or nil. c may be nil.
func descriptorOf(c syscall.Conn, dir link.Dir) endpoint {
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
	if _, carried := raw.(rawConn); carried { // by a patched package net's type
		return nil
	}
	d, prompt := &descriptor{raw: raw, dir: dir}, false
	if err != nil || raw.Control(func(fd uintptr) { prompt, d.file = neverBlocks(int(fd), dir) }) != nil || !prompt {
		return nil
	}
	d.attempt = func(fd uintptr) bool {
		d.fd = int(fd)
		return !d.move()
	}
	return d
}

func isFile(p endpoint) bool {
	d, ok := p.(*descriptor)
	return ok && d.file
}

// localFileSystems have no server that could stall a write. Close waits for a
// transfer, and on TCP it waits only for one from a file.
var localFileSystems = []uint32{
	unix.TMPFS_MAGIC, unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
}

// neverBlocks is true of regular files and non-blocking sockets. Pipes and
// terminals are left to package os, which owes some of them a SIGPIPE.
func neverBlocks(fd int, dir link.Dir) (prompt, file bool) {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return false, false
	}
	if st.Mode&unix.S_IFMT == unix.S_IFREG {
		var fs unix.Statfs_t
		return dir == link.Read || unix.Fstatfs(fd, &fs) == nil && slices.Contains(localFileSystems, uint32(fs.Type)), true
	}
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	return kind == unix.SOCK_STREAM && err == nil && flags&unix.O_NONBLOCK != 0, false
}

func (d *descriptor) use(move func() bool) error {
	if d.move = move; d.dir == link.Write {
		return d.raw.Write(d.attempt)
	}
	return d.raw.Read(d.attempt)
}

func (d *descriptor) transfer(p []byte) (int, error) {
	// Package syscall's calls are the ones that order package net's for the
	// race detector.
	name, call, none := "read", syscall.Read, io.EOF
	if d.dir == link.Write {
		name, call, none = "write", syscall.Write, io.ErrShortWrite
	}
	for {
		switch n, err := call(d.fd, p); {
		case n > 0:
			return n, nil
		case err == nil:
			return 0, none
		case errors.Is(err, unix.EAGAIN):
			return 0, nil
		case !errors.Is(err, unix.EINTR):
			return 0, os.NewSyscallError(name, err)
		}
	}
}

func sinkOf(w io.Writer) endpoint {
	target, _ := w.(net.Conn)
	c, ok := nethook.Carrier(target).(*Conn)
	if !ok {
		end, _ := w.(syscall.Conn)
		return descriptorOf(end, link.Write)
	}
	if _, isDirect := c.s.link.(link.Direct); !isDirect {
		return nil // its writes may need confirming, which Write does
	}
	return sink{c}
}

// sink is the Write direction of an upgraded connection as an endpoint.
type sink struct{ c *Conn }

func (k sink) use(move func() bool) error {
	defer runtime.KeepAlive(k.c)
	s := k.c.s
	s.wr.mu.Lock()
	defer s.wr.mu.Unlock()
	for ; ; s.wr.wait() {
		if err := s.writable(); err != nil || !move() {
			return err
		}
	}
}

func (k sink) transfer(p []byte) (int, error) {
	s := k.c.s
	racesync.BeforeSend()
	n, err := s.link.TryWrite(p)
	s.wr.count(n)
	if err != nil {
		err = s.opError("write", s.translate(err, "write", errPipe))
	}
	return n, err
}

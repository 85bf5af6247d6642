package sock

import (
	"bytes"
	"cmp"
	"errors"
	"net/netip"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// HoldAck makes a socket that has yet to connect hold back the last packet of
// TCP's handshake, for 200 ms at most. Its connect completes, and so shows the
// round trip, but the server cannot accept until ReleaseAck.
//
// It reports false where that does not work, as with Multipath TCP.
func HoldAck(socket syscall.RawConn) bool { return !isEmulated() && setQuickAck(socket, 0) }

// ReleaseAck ends HoldAck.
func ReleaseAck(socket syscall.RawConn) { setQuickAck(socket, 1) }

func setQuickAck(socket syscall.RawConn, on int) (done bool) {
	_ = socket.Control(func(fd uintptr) { done = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, on) == nil })
	return done
}

// isEmulated recognises gVisor and WSL 1, which take the option and ignore it.
var isEmulated = sync.OnceValue(func() bool {
	var name unix.Utsname
	_ = unix.Uname(&name)
	return bytes.HasPrefix(name.Release[:], []byte("4.4.0")) || bytes.Contains(name.Release[:], []byte("gvisor"))
})

// StartConnect starts to connect a non-blocking socket, and returns the address that
// the kernel has given it. On one host it is usually connected by then. A second
// connect has the result.
func StartConnect(socket syscall.RawConn, target netip.AddrPort) (source netip.AddrPort, connected bool, err error) {
	cerr := socket.Control(func(fd uintptr) {
		_, six, _ := localAddr(int(fd))
		err = unix.Connect(int(fd), sockaddr(target, six || target.Addr().Is6()))
		if err = os.NewSyscallError("connect", err); err == nil || errors.Is(err, unix.EINPROGRESS) {
			source, _, err = localAddr(int(fd))
			connected = poll(int(fd), unix.POLLOUT) == unix.POLLOUT
		}
	})
	return source, connected, cmp.Or(cerr, err)
}

// Namespace returns a number for the network namespace of socket, which the
// calling thread has just made. It is 0 if the kernel will not tell.
func Namespace(socket syscall.RawConn) (id uint64) {
	_ = socket.Control(func(fd uintptr) { id, _ = unix.GetsockoptUint64(int(fd), unix.SOL_SOCKET, unix.SO_NETNS_COOKIE) })
	if st := new(unix.Stat_t); id == 0 && unix.Stat("/proc/thread-self/ns/net", st) == nil { // before Linux 5.14
		id = st.Ino
	}
	return id
}

// Touch connects to the Unix socket at name, if it can, and hangs up. It fails only
// if it cannot try.
func Touch(name string) error {
	fd, err := unix.Socket(unix.AF_UNIX, streamType, 0)
	if err == nil {
		_ = unix.Connect(fd, &unix.SockaddrUnix{Name: name})
		_ = unix.Close(fd)
	}
	return os.NewSyscallError("socket", err)
}

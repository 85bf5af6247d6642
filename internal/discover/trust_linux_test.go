package discover_test

import (
	"net"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

// asStranger runs f on a thread of another user, whom f's sockets then carry.
func asStranger(t *testing.T, f func() error) {
	if os.Geteuid() != 0 {
		t.Skip("needs root: to make a socket as another user")
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		// The raw call changes this thread alone.
		setUser := func(id uintptr) unix.Errno {
			_, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, 0, id, 0)
			return errno
		}
		if errno := setUser(60001); errno != 0 {
			done <- errno
			return
		}
		err := f()
		if errno := setUser(0); errno != 0 {
			panic(errno)
		}
		done <- err
	}()
	require.NoError(t, testenv.Await(t, done))
}

func TestClaimOfAStrangerIsIgnored(t *testing.T) {
	s := &mockServer{t: t, Listener: testenv.Listen(t, net.Listen, "127.0.0.1:0")}
	asStranger(t, func() (err error) {
		s.door, err = net.Listen("unix", discover.DoorName(s))
		return err
	})
	defer s.door.Close()
	m, call := s.knocked(l5net.Dial)
	send(t, m.side, wire.Claim{}.Frame())
	fellBack(t, call, m.tcp, l5net.ErrUntrusted, "user 60001")
	testenv.HearEOF(t, m.side)
}

func TestKnockOfAStrangerIsDeclined(t *testing.T) {
	s := newServer(t)
	m := &mock{t: t}
	asStranger(t, func() (err error) {
		m.side, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: s.door})
		return err
	})
	defer m.side.Close()
	s.connect(m, encode)
	m.expectReason(wire.KindDecline, l5net.ErrUntrusted)
	s.plain(m, l5net.ErrUntrusted)
}

package discover_test

import (
	"io"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

// tracer returns copies of a descriptor to pass, and an assertion that whoever
// got them has closed them all.
func tracer(t *testing.T) (copies []int, dropped func()) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	return slices.Repeat([]int{int(w.Fd())}, 200), func() {
		t.Helper()
		defer r.Close()
		require.NoError(t, w.Close())
		require.NoError(t, r.SetReadDeadline(time.Now().Add(testenv.Patience)))
		_, err := r.Read(make([]byte, 1))
		require.Equal(t, io.EOF, err)
	}
}

// passedOrRefused accepts both outcomes, since only some kernels can refuse.
func passedOrRefused(t *testing.T, err error) (passed bool) {
	t.Helper()
	if err != nil {
		require.ErrorIs(t, err, syscall.EPERM)
	}
	return err == nil
}

func TestOfferOfAnUnsafeDescriptor(t *testing.T) {
	const sealed = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
	memory := func(size int64, seals int) func() (int, error) {
		return func() (int, error) {
			fd, err := unix.MemfdCreate("mock", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
			if err == nil {
				err = unix.Ftruncate(fd, size)
			}
			if err == nil {
				_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
			}
			return fd, err
		}
	}
	path := func(name string) func() (int, error) {
		return func() (int, error) { return unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0) }
	}
	for name, c := range map[string]struct {
		open   func() (int, error)
		reason error
		phrase string
	}{
		"unsealed":   {memory(rogueSegment, 0), l5net.ErrHandshake, "not sealed"},
		"can shrink": {memory(rogueSegment, sealed&^unix.F_SEAL_SHRINK), l5net.ErrHandshake, "not sealed"},
		"huge":       {memory(1<<40, sealed), l5net.ErrHandshake, "the file has"},
		"empty":      {memory(0, sealed), l5net.ErrHandshake, "the file has"},
		"read-only":  {memory(rogueSegment, sealed|unix.F_SEAL_WRITE), l5net.ErrSystem, "permission denied"},
		"device":     {path(os.DevNull), l5net.ErrHandshake, "not sealed"},
		"directory":  {path(t.TempDir()), l5net.ErrHandshake, "not sealed"},
		"eventfd":    {func() (int, error) { return unix.Eventfd(0, unix.EFD_CLOEXEC) }, l5net.ErrHandshake, "not sealed"},
		"socket": {
			func() (int, error) { return unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0) },
			l5net.ErrHandshake, "not sealed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			besideNeighbours(t, func(*server) {
				fd, err := c.open()
				require.NoError(t, err)
				defer sock.CloseFD(fd)
				m, call := newMockServer(t).knocked(l5net.Dial)
				require.NoError(t, m.pass(m.claim().Frame(), fd))
				m.expectReason(wire.KindRefuse, c.reason)
				send(t, m.side, wire.Reason{Kind: byte(reason.ErrNoCommonTransport)}.Frame(wire.KindDecline))
				fellBack(t, call, m.tcp, c.reason, c.phrase)
			})
		})
	}
}

func TestSurplusDescriptorsAreDropped(t *testing.T) {
	for name, test := range map[string]func(t *testing.T, s *server, surplus []int){
		"with an offer": func(t *testing.T, _ *server, surplus []int) {
			m, call := newMockServer(t).knocked(l5net.Dial)
			m.commitAsListener(call, m.claim().Frame(), surplus...).converse()
		},
		"with each byte of a decline": func(t *testing.T, _ *server, surplus []int) {
			m, call := newMockServer(t).knocked(l5net.Dial)
			m.claim()
			for _, b := range (wire.Reason{Kind: byte(reason.ErrLimit), Detail: "full"}).Frame(wire.KindDecline).Append(nil) {
				_, _, err := m.side.WriteMsgUnix([]byte{b}, unix.UnixRights(surplus[:3]...), nil)
				require.NoError(t, err)
			}
			fellBack(t, call, m.tcp, l5net.ErrLimit, "full")
		},
		"with a commit": func(t *testing.T, s *server, surplus []int) {
			m := s.offered()
			if commit := wire.Bare(wire.KindCommit); !passedOrRefused(t, m.pass(commit, surplus...)) {
				send(t, m.side, commit)
			}
			testenv.OnSHM(t, testenv.Accept(t, s))
		},
	} {
		t.Run(name, func(t *testing.T) {
			besideNeighbours(t, func(s *server) {
				surplus, dropped := tracer(t)
				test(t, s, surplus)
				dropped()
			})
		})
	}
}

// Anyone can hold a door's name, and closing a descriptor can block.
func TestDialerTakesNoDescriptorsBeforeTheClaim(t *testing.T) {
	surplus, dropped := tracer(t)
	m, call := newMockServer(t).knocked(l5net.Dial)
	passed := passedOrRefused(t, m.pass(wire.Bare(wire.KindSync), surplus...))
	(&rogue{mock: m}).onBell(func(fd int) {
		_, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSRIGHTS)
		require.Equal(t, err != nil, passed, "they are refused wherever the kernel can")
	})
	require.NoError(t, m.side.Close())
	testenv.OnTCP(t, l5net.ErrHandshake, call.Conn())
	dropped()
}

func TestDescriptorsOnTheBell(t *testing.T) {
	asEachRogue(t, func(t *testing.T, r *rogue, _ *server) {
		surplus, dropped := tracer(t)
		passed := passedOrRefused(t, r.pass(wire.Bare(wire.KindSync), surplus...))
		r.onBell(func(fd int) {
			_, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSRIGHTS)
			require.Equal(t, err != nil, passed, "they are refused wherever the kernel can")
		})
		r.converse()
		require.NoError(t, r.victim.Close())
		dropped()
	})
}

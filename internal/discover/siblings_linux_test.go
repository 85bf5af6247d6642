package discover_test

import (
	"net"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/test/strictdev"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

// twin returns another listener on ln's socket.
func twin(t *testing.T, ln net.Listener) net.Listener {
	file, err := ln.(interface{ File() (*os.File, error) }).File()
	require.NoError(t, err)
	defer file.Close()
	other, err := net.FileListener(file)
	require.NoError(t, err)
	t.Cleanup(func() { _ = other.Close() })
	return other
}

func wrapped(t *testing.T, inner net.Listener) net.Listener {
	ln := l5net.Wrap(inner)
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

// A dialer that has not met the siblings looks only at the first name.
func TestCloseReturnsWithTheFirstNameHandedOver(t *testing.T) {
	inner := testenv.Listen(t, net.Listen, "127.0.0.1:0")
	ln := wrapped(t, twin(t, inner))
	for range 50 {
		next := wrapped(t, twin(t, inner))
		began := time.Now()
		require.NoError(t, ln.Close())
		require.True(t, held(discover.DoorName(inner)) || time.Since(began) >= discover.HandOverTimeout)
		ln = next
	}
}

func TestSurvivorsMoveDown(t *testing.T) {
	inner := testenv.Listen(t, net.Listen, "127.0.0.1:0")
	name := discover.DoorName(inner)
	var all []net.Listener
	for range 6 {
		all = append(all, wrapped(t, twin(t, inner)))
	}
	for _, i := range []int{0, 1, 2, 4} {
		require.NoError(t, all[i].Close())
	}
	eventually(t, "only the first two names are held", func() bool {
		for index := 2; index < len(all); index++ {
			if held(name + "#" + strconv.Itoa(index)) {
				return false
			}
		}
		return held(name) && held(name+"#1")
	})
	for _, i := range []int{3, 5} {
		accept := testenv.Go(t, all[i].Accept)
		testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, inner.Addr().String()), accept.Conn())
	}
}

func TestSquatterOnOurName(t *testing.T) {
	for name, misbehave := range map[string]func(net.Conn){
		"is silent": func(net.Conn) {},
		"hangs up":  func(c net.Conn) { _ = c.Close() },
		"babbles":   func(c net.Conn) { _, _ = c.Write([]byte("babble babble")) },
		"declines":  func(c net.Conn) { _, _ = c.Write(wire.Reason{Kind: 1}.Frame(wire.KindDecline).Append(nil)) },
	} {
		t.Run(name, func(t *testing.T) {
			squatter := newMockServer(t)
			go func() {
				for c, err := squatter.door.Accept(); err == nil; c, err = squatter.door.Accept() {
					defer c.Close()
					misbehave(c)
				}
			}()
			ln := wrapped(t, squatter.Listener)
			accept := testenv.Go(t, ln.Accept)
			client, server := testenv.Dial(t, l5net.Dial, ln.Addr().String()), accept.Conn()
			testenv.OnSHM(t, client, server)
			testenv.Talk(t, client, server)
		})
	}
}

// The dialer of this test has believed some other door's claim.
func TestHelloAfterAWithdrawalIsReset(t *testing.T) {
	s := newServer(t)
	m, hello := s.claimed()
	send(t, m.tcp, hello.Frame())
	require.NoError(t, m.side.Close())
	s.reset(m, l5net.ErrUntrusted, "another process's claim")
}

func TestDialKnocksAgainWhenASiblingCloses(t *testing.T) {
	leaver := newMockServer(t)
	heir := wrapped(t, twin(t, leaver.Listener))
	testenv.Accept(t, leaver.door) // the heir's watch
	m, call := leaver.knocked(l5net.Dial)
	m.claim()
	accept := testenv.Go(t, heir.Accept)
	require.NoError(t, m.side.Close())
	testenv.OnSHM(t, call.Conn(), accept.Conn())
}

func TestKnockBetweenHostsReachesEachSibling(t *testing.T) {
	installFabric(t, strictdev.Options{})
	inner := testenv.Listen(t, net.Listen, "127.0.0.1:0")
	// The first has the RDMA port, and never accepts.
	wrapped(t, posingListener{twin(t, inner), net.IPv4zero})
	ln := wrapped(t, posingListener{twin(t, inner), net.IPv4zero})
	for range 2 { // the second knows the host
		accept := testenv.Go(t, ln.Accept)
		client, server := dialRemotely(t, wire.AddrPort(inner.Addr())), accept.Conn()
		onRDMA(t, client, server)
		testenv.Talk(t, server, client)
	}
}

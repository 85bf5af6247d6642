package discover_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
	"github.com/l5net/l5/negotiate"
)

// A first contact can end between a dial's look for a peering and its look for a contact.
func TestADialThatJustMissesAPeeringMakesNoOther(t *testing.T) {
	socket, err := testenv.Listen(t, net.Listen, "127.0.0.1:0").(*net.TCPListener).SyscallConn()
	require.NoError(t, err)
	ln := testenv.Listen(t, l5net.Listen, "127.0.0.1:0")
	target := ln.Addr().(*net.TCPAddr).AddrPort()

	d := l5net.Dialer{Config: l5net.Config{Transports: []l5net.Transport{l5net.SHM}}}
	plan, err := negotiate.Plan(d.Config)
	require.NoError(t, err)
	testenv.OnSHM(t, testenv.Dial(t, d.Dial, target.String()))
	require.False(t, discover.BeginsContact(plan.Discovery(), socket, target))
}

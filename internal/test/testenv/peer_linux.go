package testenv

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

// A Peer is a Child that runs the methods of Agent: it uses l5net as it is told.
type Peer struct{ *Child }

// Start starts a peer. The package's TestMain must call Main.
func Start(t *testing.T) *Peer { return start(t, syscall.SysProcAttr{}) }

// StartInNetwork starts a peer in new network and mount namespaces, with loopback up.
func StartInNetwork(t testing.TB) *Peer {
	if _, err := exec.LookPath("ip"); err != nil {
		t.Skip("needs root: and iproute2's ip, to set up a network namespace")
	}
	p := start(t, syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS})
	p.IP("link set lo up")
	return p
}

// StartWithoutDevShm starts a peer in a new mount namespace, where /dev/shm is
// read-only.
func StartWithoutDevShm(t *testing.T) *Peer {
	p := start(t, syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}) // package syscall makes its mounts private
	Ask[None](p.Child, "DisableDevShm", None{})
	return p
}

// StartAs starts a peer that runs as user and group id.
func StartAs(t *testing.T, id int) *Peer {
	if os.Geteuid() != 0 {
		t.Skip("needs root: to run a peer as another user")
	}
	p := Start(t)
	Ask[None](p.Child, "Become", id)
	return p
}

func start(t testing.TB, attributes syscall.SysProcAttr, files ...*os.File) *Peer {
	t.Helper()
	cmd := roleVariable.Command(peerRole)
	cmd.Path = "/proc/self/exe" // the binary's own path may be closed to another user
	cmd.ExtraFiles, cmd.SysProcAttr = files, &attributes
	c, err := startChild(t, cmd, Patience)
	if attributes.Unshareflags|attributes.Cloneflags != 0 && errors.Is(err, syscall.EPERM) {
		t.Skip("needs root: to make a namespace")
	}
	require.NoError(t, err)
	return &Peer{c}
}

// Listen returns the address at which the peer now listens.
func (p *Peer) Listen(address string) (bound string) {
	p.tb.Helper()
	return Ask[string](p.Child, "Listen", address)
}

// GoAccept starts an Accept, and returns the function that waits for it.
func (p *Peer) GoAccept() func() Report { return Begin[Report](p.Child, "Accept", None{}) }

// Accept accepts one connection.
func (p *Peer) Accept() Report {
	p.tb.Helper()
	return p.GoAccept()()
}

// GoDial starts a Dial, and returns the function that waits for it.
func (p *Peer) GoDial(address string) func() Report { return Begin[Report](p.Child, "Dial", address) }

// Dial makes one connection.
func (p *Peer) Dial(address string) Report {
	p.tb.Helper()
	return p.GoDial(address)()
}

// Say writes text to the newest connection.
func (p *Peer) Say(text string) {
	p.tb.Helper()
	Ask[None](p.Child, "Say", text)
}

// Hear asserts that text comes next on the newest connection.
func (p *Peer) Hear(text string) {
	p.tb.Helper()
	require.Equal(p.tb, text, string(Ask[[]byte](p.Child, "Hear", len(text))))
}

// Talk is the function Talk, on the newest connections of p and other.
func (p *Peer) Talk(other *Peer) {
	p.tb.Helper()
	p.Say("a question")
	other.Hear("a question")
	other.Say("an answer")
	p.Hear("an answer")
}

// LimitDescriptors sets RLIMIT_NOFILE.
func (p *Peer) LimitDescriptors(n uint64) { Ask[None](p.Child, "Limit", n) }

// SpareDescriptors uses up all of the peer's descriptors but n.
func (p *Peer) SpareDescriptors(n int) { Ask[None](p.Child, "Spare", n) }

// IP runs iproute2's ip in the namespace of a peer from StartInNetwork.
func (p *Peer) IP(args string) {
	p.tb.Helper()
	Ask[None](p.Child, "Run", strings.Fields("ip "+args))
}

// NFT is IP for nftables' nft.
func (p *Peer) NFT(script string) {
	p.tb.Helper()
	if _, err := exec.LookPath("nft"); err != nil {
		p.tb.Skip("needs root: and nftables' nft, to rewrite packets")
	}
	Ask[None](p.Child, "Run", []string{"nft", script})
}

// OnSHM asserts that shared memory carries the connection.
func (r Report) OnSHM(t *testing.T) {
	t.Helper()
	require.Equal(t, Report{Transport: l5net.SHM}, r)
}

// OnTCP asserts that the connection stayed on TCP for that reason.
func (r Report) OnTCP(t *testing.T, reason error) {
	t.Helper()
	r.On(t, l5net.TCP, reason)
}

// On asserts that the connection fell back to transport for that reason.
func (r Report) On(t *testing.T, transport l5net.Transport, reason error) {
	t.Helper()
	require.Equal(t, transport, r.Transport, r.Text)
	require.ErrorIs(t, r.Reason, reason, r.Text)
}

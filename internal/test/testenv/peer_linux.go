package testenv

import (
	"bytes"
	"errors"
	"net/rpc"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/l5net"
)

// A Peer is a child process that uses l5net as it is told. It dies with the test.
type Peer struct {
	// Kill sends SIGKILL, and waits until the process is gone.
	Kill func()

	t      *testing.T
	pid    int
	client *rpc.Client
}

// Start starts a peer. The package's TestMain must call Main.
func Start(t *testing.T) *Peer { return start(t, syscall.SysProcAttr{}) }

// StartInNetwork starts a peer in new network and mount namespaces, with loopback up.
func StartInNetwork(t *testing.T) *Peer {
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
	p.finish(p.client.Go("Agent.SpoilDevShm", None{}, &None{}, nil))
	return p
}

// StartAs starts a peer that runs as user and group id.
func StartAs(t *testing.T, id int) *Peer {
	if os.Geteuid() != 0 {
		t.Skip("needs root: to run a peer as another user")
	}
	p := Start(t)
	p.finish(p.client.Go("Agent.Become", id, &None{}, nil))
	return p
}

func start(t *testing.T, attributes syscall.SysProcAttr, files ...*os.File) *Peer {
	t.Helper()
	cmd := exec.Command("/proc/self/exe") // its path may be closed to another user
	cmd.ExtraFiles = files
	cmd.Env = append(os.Environ(), peerVariable+"=1")
	// A stopped peer would not notice that its pipes have closed.
	attributes.Pdeathsig = syscall.SIGKILL
	cmd.SysProcAttr = &attributes
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	if err = cmd.Start(); attributes.Unshareflags|attributes.Cloneflags != 0 && errors.Is(err, syscall.EPERM) {
		t.Skip("needs root: to make a namespace")
	}
	require.NoError(t, err)

	p := &Peer{t: t, pid: cmd.Process.Pid, client: rpc.NewClient(pipes{out, in})}
	p.Kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(func() {
		p.Kill()
		require.Empty(t, stderr.String(), "the peer's standard error") // a panic or a race
	})
	return p
}

func (p *Peer) finish(call *rpc.Call) {
	p.t.Helper()
	require.NoError(p.t, Await(p.t, call.Done).Error, call.ServiceMethod)
}

// PID returns the peer's process id.
func (p *Peer) PID() int { return p.pid }

// Stop returns once SIGSTOP has stopped the peer.
func (p *Peer) Stop() {
	require.NoError(p.t, syscall.Kill(p.pid, syscall.SIGSTOP))
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, p.pid, &unix.Siginfo{}, unix.WSTOPPED, nil)
	}
	require.NoError(p.t, err)
}

// Continue undoes Stop.
func (p *Peer) Continue() { require.NoError(p.t, syscall.Kill(p.pid, syscall.SIGCONT)) }

// Listen returns the address at which the peer now listens.
func (p *Peer) Listen(address string) (bound string) {
	p.t.Helper()
	p.finish(p.client.Go("Agent.Listen", address, &bound, nil))
	return bound
}

// GoAccept starts an Accept, and returns the function that waits for it.
func (p *Peer) GoAccept() func() Report {
	var r Report
	call := p.client.Go("Agent.Accept", None{}, &r, nil)
	return func() Report {
		p.t.Helper()
		p.finish(call)
		return r
	}
}

// Accept accepts one connection.
func (p *Peer) Accept() Report {
	p.t.Helper()
	return p.GoAccept()()
}

// Dial makes one connection.
func (p *Peer) Dial(address string) (r Report) {
	p.t.Helper()
	p.finish(p.client.Go("Agent.Dial", address, &r, nil))
	return r
}

// Say writes text to the newest connection.
func (p *Peer) Say(text string) {
	p.t.Helper()
	p.finish(p.client.Go("Agent.Say", text, &None{}, nil))
}

// Hear asserts that text comes next on the newest connection.
func (p *Peer) Hear(text string) {
	p.t.Helper()
	var got []byte
	p.finish(p.client.Go("Agent.Hear", len(text), &got, nil))
	require.Equal(p.t, text, string(got))
}

// Talk is the function Talk, on the newest connections of p and other.
func (p *Peer) Talk(other *Peer) {
	p.t.Helper()
	p.Say("a question")
	other.Hear("a question")
	other.Say("an answer")
	p.Hear("an answer")
}

// LimitDescriptors sets RLIMIT_NOFILE.
func (p *Peer) LimitDescriptors(n uint64) { p.finish(p.client.Go("Agent.Limit", n, &None{}, nil)) }

// SpareDescriptors uses up all of the peer's descriptors but n.
func (p *Peer) SpareDescriptors(n int) { p.finish(p.client.Go("Agent.Spare", n, &None{}, nil)) }

// IP runs iproute2's ip in the namespace of a peer from StartInNetwork.
func (p *Peer) IP(args string) {
	p.t.Helper()
	p.finish(p.client.Go("Agent.IP", strings.Fields(args), &None{}, nil))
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

package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

// StartSidecar starts a peer in this network namespace, with mount, PID, IPC and
// user namespaces of its own. It is root in there, and user id outside.
func StartSidecar(t *testing.T, id int) *Peer {
	if os.Geteuid() != 0 {
		t.Skip("needs root: to map a namespace's users")
	}
	mapping := []syscall.SysProcIDMap{{ContainerID: 0, HostID: id, Size: 1}}
	p := start(t, syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC,
		UidMappings: mapping, GidMappings: mapping, GidMappingsEnableSetgroups: true,
		Credential: &syscall.Credential{},
	})
	Ask[None](p.Child, "DisableDevShm", None{})
	return p
}

// TwoHosts returns peers in two new network namespaces that a veth pair joins.
// The first has the addresses that end in 1, and the second those in 2.
func TwoHosts(t testing.TB) (a, b *Peer) {
	a, b = StartInNetwork(t), StartInNetwork(t)
	a.IP(fmt.Sprint("link add wire type veth peer name wire netns ", b.PID()))
	for i, p := range []*Peer{a, b} {
		p.IP(fmt.Sprintf("address add 192.0.2.%d/24 dev wire", i+1))
		p.IP(fmt.Sprintf("address add 2001:db8::%d/64 dev wire nodad", i+1))
		p.IP(fmt.Sprintf("address add fe80::%d/64 dev wire nodad", i+1))
		p.IP("link set wire up")
	}
	for _, p := range []*Peer{a, b} {
		p.IP("link show wire") // or the kernel may take a second to notice the carrier
	}
	return a, b
}

// ShortDir is t.TempDir with room for a socket's name, and open to every user.
func ShortDir(t testing.TB) string {
	dir, err := os.MkdirTemp("/tmp", "l5")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o777|os.ModeSticky))
	return dir
}

// StartBeside starts a peer in p's network namespace.
func (p *Peer) StartBeside(t testing.TB) *Peer {
	self := roleVariable.Command(peerRole)
	cmd := exec.Command("nsenter", fmt.Sprintf("--net=/proc/%d/ns/net", p.PID()), self.Path)
	cmd.Env = self.Env
	c, err := startChild(t, cmd, Patience)
	require.NoError(t, err)
	return &Peer{c}
}

// Setenv sets one of the peer's variables.
func (p *Peer) Setenv(name, value string) {
	Ask[None](p.Child, "Setenv", [2]string{name, value})
}

// Setenv serves Peer.Setenv.
func (*Agent) Setenv(pair [2]string, _ *None) error { return os.Setenv(pair[0], pair[1]) }

// A Volume is a directory that a container sees at another path.
type Volume struct {
	From, At string
	ReadOnly bool
}

// Mount mounts v for a peer from StartInNetwork alone.
func (p *Peer) Mount(v Volume) { Ask[None](p.Child, "Mount", v) }

// Mount serves Peer.Mount.
func (*Agent) Mount(v Volume, _ *None) error {
	err := syscall.Mount(v.From, v.At, "", syscall.MS_BIND, "")
	if v.ReadOnly {
		err = errors.Join(err, syscall.Mount("", v.At, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	}
	return err
}

// SetPortRange sets the local ports of a peer from StartInNetwork alone.
func (p *Peer) SetPortRange(first, last int) { Ask[None](p.Child, "SetPortRange", [2]int{first, last}) }

// SetPortRange serves Peer.SetPortRange.
func (*Agent) SetPortRange(ports [2]int, _ *None) error {
	return os.WriteFile("/proc/sys/net/ipv4/ip_local_port_range", fmt.Appendln(nil, ports[0], ports[1]), 0)
}

// Forward makes a peer from StartInNetwork an IPv4 router.
func (p *Peer) Forward() { Ask[None](p.Child, "Forward", None{}) }

// Forward serves Peer.Forward.
func (*Agent) Forward(None, *None) error {
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)
}

// BecomeMember is DropRoot, with one supplementary group.
func (p *Peer) BecomeMember(id, group int) { Ask[None](p.Child, "BecomeMember", [2]int{id, group}) }

// BecomeMember serves Peer.BecomeMember.
func (*Agent) BecomeMember(ids [2]int, _ *None) error {
	return errors.Join(syscall.Setgroups(ids[1:]), syscall.Setgid(ids[0]), syscall.Setuid(ids[0]))
}

// SetEnabled calls l5net.SetEnabled in the peer.
func (p *Peer) SetEnabled(on bool) { Ask[None](p.Child, "SetEnabled", on) }

// SetEnabled serves Peer.SetEnabled.
func (*Agent) SetEnabled(on bool, _ *None) error {
	l5net.SetEnabled(on)
	return nil
}

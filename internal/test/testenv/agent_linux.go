package testenv

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/l5net"
)

func servePeer() { Serve(&Agent{}) }

// An Agent is the child's half of a Peer, whose methods say what these do. It
// is exported because package rpc requires that.
type Agent struct {
	ln    net.Listener
	web   web
	conns []net.Conn // all are kept, so that the collector closes none
}

// A Report is an l5net.Info that can cross between processes.
type Report struct {
	Transport l5net.Transport
	Reason    reason.Kind // 0 for none
	Relayed   bool        // the reason matches l5net.ErrRelayed, perhaps beside its own kind
	Text      string
}

// Listen serves Peer.Listen.
func (a *Agent) Listen(address string, bound *string) (err error) {
	if a.ln, err = l5net.Listen("tcp", address); err == nil {
		*bound = a.ln.Addr().String()
	}
	return err
}

// Accept serves Peer.Accept.
func (a *Agent) Accept(_ None, r *Report) error {
	c, err := a.ln.Accept()
	return a.keep(c, err, r)
}

// Dial serves Peer.Dial.
func (a *Agent) Dial(address string, r *Report) error {
	c, err := l5net.Dial("tcp", address)
	return a.keep(c, err, r)
}

func (a *Agent) keep(c net.Conn, err error, r *Report) error {
	if err != nil {
		return err
	}
	a.conns = append(a.conns, c)
	info := l5net.Inspect(c)
	if r.Transport = info.Transport; info.Reason != nil {
		r.Reason, _ = reason.Explain(info.Reason)
		r.Text, r.Relayed = info.Reason.Error(), errors.Is(info.Reason, l5net.ErrRelayed)
	}
	return nil
}

// Say serves Peer.Say.
func (a *Agent) Say(text string, _ *None) error {
	_, err := io.WriteString(a.conns[len(a.conns)-1], text)
	return err
}

// Hear serves Peer.Hear.
func (a *Agent) Hear(size int, got *[]byte) error {
	*got = make([]byte, size)
	_, err := io.ReadFull(a.conns[len(a.conns)-1], *got)
	return err
}

// Become serves StartAs.
func (*Agent) Become(id int, _ *None) error {
	return errors.Join(syscall.Setgroups(nil), syscall.Setgid(id), syscall.Setuid(id))
}

// Limit serves Peer.LimitDescriptors.
func (*Agent) Limit(n uint64, _ *None) error {
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: n, Max: n})
}

// Spare serves Peer.SpareDescriptors.
func (a *Agent) Spare(n int, _ *None) error {
	if err := a.Limit(256, nil); err != nil {
		return err
	}
	var taken []int
	for {
		fd, err := syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if errors.Is(err, syscall.EMFILE) {
			break
		} else if err != nil {
			return err
		}
		taken = append(taken, fd)
	}
	for _, fd := range taken[:n] {
		_ = syscall.Close(fd)
	}
	return nil
}

// DisableDevShm serves StartWithoutDevShm.
func (*Agent) DisableDevShm(None, *None) error {
	return syscall.Mount("none", "/dev/shm", "tmpfs", syscall.MS_RDONLY, "size=4k")
}

// Run serves Peer.IP and Peer.NFT.
func (*Agent) Run(command []string, _ *None) error {
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", command, err, out)
	}
	return nil
}

//go:build rdmadevice

package rdmatest

import (
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"net"
	"os"
	"os/exec"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/rdma/sizing"
	"github.com/l5net/l5/internal/rdma/verbs"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// An Agent is a process that uses l5net as a test tells it. It and its
// arguments are exported because package rpc requires that.
type Agent struct {
	mu    sync.Mutex
	ln    net.Listener
	conns []net.Conn // all are kept, so that the collector closes none
}

type None = testenv.None

// An Endpoint is where to listen or dial.
type Endpoint struct {
	Address string
	Plain   bool // use package net, not l5net
}

// A Report describes a new connection.
type Report struct {
	ID            int
	Local, Remote string
	Transport     l5net.Transport
	Device        string
	Reasons       []reason.Kind // all that match: one reason can wrap another
	Text          string
}

// A Transfer is the first Size bytes of the pattern, on connection ID.
type Transfer struct{ ID, Size int }

// An Outcome is how far a transfer got, and what stopped it.
type Outcome struct {
	Size int
	Sum  uint32
	End  ending
}

// An ending is an error that can cross between processes: one of the constants,
// or any other error's text.
type ending string

const (
	complete ending = ""
	eof      ending = "EOF"
	reset    ending = "ECONNRESET"
)

func endingOf(err error) ending {
	switch {
	case err == nil:
		return complete
	case errors.Is(err, syscall.ECONNRESET):
		if os.Getenv("L5NET_DEBUG") != "" {
			log.Print(err) // the cause, which the ending leaves out
		}
		return reset
	default:
		return ending(err.Error())
	}
}

func (a *Agent) conn(id int) net.Conn {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.conns[id]
}

func (a *Agent) keep(c net.Conn, r *Report) {
	a.mu.Lock()
	defer a.mu.Unlock()
	info := l5net.Inspect(c)
	*r = Report{ID: len(a.conns), Local: c.LocalAddr().String(), Remote: c.RemoteAddr().String(), Transport: info.Transport, Device: info.Device}
	if info.Reason != nil {
		r.Text = info.Reason.Error()
	}
	for why := reason.ErrHandshake; why <= reason.ErrNoPath; why++ {
		if errors.Is(info.Reason, why) {
			r.Reasons = append(r.Reasons, why)
		}
	}
	a.conns = append(a.conns, c)
}

func (a *Agent) Listen(e Endpoint, bound *string) (err error) {
	listen := l5net.Listen
	if e.Plain {
		listen = net.Listen
	}
	if a.ln, err = listen("tcp", e.Address); err == nil {
		*bound = a.ln.Addr().String()
	}
	return err
}

func (a *Agent) Accept(_ None, r *Report) error {
	c, err := a.ln.Accept()
	if err == nil {
		a.keep(c, r)
	}
	return err
}

func (a *Agent) Dial(e Endpoint, r *Report) error {
	dial := l5net.Dial
	if e.Plain {
		dial = net.Dial
	}
	c, err := dial("tcp", e.Address)
	if err == nil {
		a.keep(c, r)
	}
	return err
}

// Send makes one Write.
func (a *Agent) Send(tr Transfer, o *Outcome) error {
	*o = send(a.conn(tr.ID), pattern(tr.Size))
	return nil
}

func send(c net.Conn, data []byte) Outcome {
	n, err := c.Write(data)
	return Outcome{n, crc32.ChecksumIEEE(data[:n]), endingOf(err)}
}

// Receive reads until it has Size bytes or an error.
func (a *Agent) Receive(tr Transfer, o *Outcome) error {
	c, buf := a.conn(tr.ID), make([]byte, min(tr.Size, 64<<10))
	for o.Size < tr.Size && o.End == complete {
		n, err := c.Read(buf[:min(len(buf), tr.Size-o.Size)])
		*o = Outcome{o.Size + n, crc32.Update(o.Sum, crc32.IEEETable, buf[:n]), endingOf(err)}
	}
	return nil
}

// SendAndExit leaves no time between the Write and the exit.
func (a *Agent) SendAndExit(tr Transfer, _ *None) error {
	_, err := a.conn(tr.ID).Write(pattern(tr.Size))
	return exitUnless(err)
}

// SendCloseAndExit is SendAndExit with a Close in between.
func (a *Agent) SendCloseAndExit(tr Transfer, _ *None) error {
	c := a.conn(tr.ID)
	_, err := c.Write(pattern(tr.Size))
	return exitUnless(errors.Join(err, c.Close()))
}

func exitUnless(err error) error {
	if err == nil {
		os.Exit(0)
	}
	return err
}

func (*Agent) Die(None, *None) error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) }

func (*Agent) PID(_ None, pid *int) error {
	*pid = os.Getpid()
	return nil
}

func (a *Agent) Close(id int, _ *None) error { return a.conn(id).Close() }

// SetReadBuffer sets that buffer to Size.
func (a *Agent) SetReadBuffer(tr Transfer, _ *None) error {
	return a.conn(tr.ID).(testenv.Tunable).SetReadBuffer(tr.Size)
}

// SetWriteBuffer sets that buffer to Size.
func (a *Agent) SetWriteBuffer(tr Transfer, _ *None) error {
	return a.conn(tr.ID).(testenv.Tunable).SetWriteBuffer(tr.Size)
}

// SetBudget sets the process's budget for buffers.
func (*Agent) SetBudget(bytes int64, _ *None) error {
	budget.ByProgram.Set(bytes)
	return nil
}

// ProbeOften has keep-alives find a dead path in seconds instead of minutes.
func (a *Agent) ProbeOften(id int, _ *None) error {
	return a.conn(id).(interface {
		SetKeepAliveConfig(net.KeepAliveConfig) error
	}).SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 3})
}

// SocketBytes returns the kernel's count of bytes, both ways, on the
// connection's TCP socket.
func (a *Agent) SocketBytes(id int, total *uint64) error {
	raw, err := a.conn(id).(syscall.Conn).SyscallConn()
	if err != nil {
		return err
	}
	var infoErr error
	err = raw.Control(func(fd uintptr) {
		var info *unix.TCPInfo
		if info, infoErr = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); infoErr == nil {
			*total = info.Bytes_sent + info.Bytes_received
		}
	})
	return errors.Join(err, infoErr)
}

func (*Agent) Snapshot(_ None, s *l5net.Stats) error {
	*s = l5net.Snapshot()
	return nil
}

// ShareAll makes every later link use a shared receive queue.
func (*Agent) ShareAll(None, *None) error {
	sizing.PrivateLinks.Store(0)
	return nil
}

// ActiveDevices names the devices that have an active port with an address.
func (*Agent) ActiveDevices(_ None, names *[]string) error {
	ports, _ := verbs.Provider().Ports() // an error says why there is none
	for _, p := range ports {
		*names = append(*names, p.Device)
	}
	return nil
}

// HasPort says whether the machine has an active RDMA port with an address.
func (*Agent) HasPort(_ None, has *bool) error {
	_, err := verbs.Provider().Ports()
	*has = err == nil
	return nil
}

// Cover mounts an empty directory over dir. The agent must have a mount
// namespace of its own.
func (*Agent) Cover(dir string, _ *None) error { return syscall.Mount("none", dir, "tmpfs", 0, "") }

func (*Agent) Run(args []string, output *string) error {
	out, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%v: %w: %s", args, err, out)
	}
	*output = string(out)
	return nil
}

// PrintStacks shows what a call that does not return is waiting for.
func (*Agent) PrintStacks(None, *None) error { return pprof.Lookup("goroutine").WriteTo(os.Stderr, 1) }

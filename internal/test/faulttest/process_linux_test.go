//go:build amd64 || arm64

package faulttest

import (
	"fmt"
	"io"
	"net/rpc"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/child"
	"github.com/l5net/l5/internal/test/testenv"
)

// A process is the test's handle on an Agent.
type process struct {
	*child.Process
	client  *rpc.Client
	notices *os.File // nil unless it is watched
	watch   watch
}

// launch starts this program in a role. Unless that is free, it returns the
// notices of the process's filter too.
func launch(t *testing.T, role string, stderr io.Writer, args ...string) (started *child.Process, notices *os.File) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	ours, theirs := os.NewFile(uintptr(fds[0]), "agent"), os.NewFile(uintptr(fds[1]), "parent")
	defer ours.Close()
	cmd := roleVariable.Command(role, args...)
	// A held call may keep its P, and a preemption's signal would repeat it.
	cmd.Env = append(cmd.Env, "GOMAXPROCS=3", "GODEBUG=asyncpreemptoff=1", "GOGC=off", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.ExtraFiles, cmd.Stderr = []*os.File{theirs}, stderr
	started, err = child.Start(cmd)
	_ = theirs.Close()
	require.NoError(t, err)
	if role != free {
		notices = receiveFile(t, ours)
	}
	return started, notices
}

func start(t *testing.T, role string) *process {
	started, notices := launch(t, role, os.Stderr)
	p := &process{Process: started, client: rpc.NewClient(started), notices: notices}
	if role == watched {
		go p.watch.serve(p.notices)
	}
	return p
}

func receiveFile(t *testing.T, socket *os.File) *os.File {
	raw, err := socket.SyscallConn()
	require.NoError(t, err)
	control := make([]byte, unix.CmsgSpace(4))
	var n int
	require.NoError(t, raw.Read(func(fd uintptr) bool {
		_, n, _, _, err = unix.Recvmsg(int(fd), make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
		return err != unix.EAGAIN //nolint:errorlint // an Errno is never wrapped here
	}))
	messages, _ := unix.ParseSocketControlMessage(control[:n])
	require.Len(t, messages, 1, "the agent could not install its filter")
	fds, err := unix.ParseUnixRights(&messages[0])
	require.NoError(t, err)
	require.NoError(t, unix.SetNonblock(fds[0], true))
	return os.NewFile(uintptr(fds[0]), "notices")
}

func (p *process) end() {
	p.Kill()
	if p.notices != nil {
		_ = p.notices.Close()
	}
}

// ask runs Listen or Dial.
func (p *process) ask(method string, o Order) (Result, error) {
	var r Result
	if err := await(p.client.Go("Agent."+method, o, &r, nil)); err != nil {
		return Result{}, err
	}
	return r, nil
}

// tell runs one of the other methods.
func (p *process) tell(method string) error { return await(p.begin(method)) }

func (p *process) begin(method string) *rpc.Call {
	return p.client.Go("Agent."+method, None{}, &None{}, nil)
}

func await(c *rpc.Call) error {
	select {
	case <-c.Done:
		return c.Error
	case <-time.After(2 * testenv.Patience): // the agent's own report says more
		return fmt.Errorf("%s hangs", c.ServiceMethod)
	}
}

// idle holds unwatched agents that have passed their audit. Using them again
// halves the processes to start.
var idle = make(chan *process, 2*width)

// borrow returns an unwatched agent, until the test ends.
func borrow(t *testing.T) (p *process) {
	select {
	case p = <-idle:
	default:
		p = start(t, free)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			select {
			case idle <- p:
				return
			default:
			}
		}
		p.end()
	})
	return p
}

func endIdle() {
	for len(idle) > 0 {
		(<-idle).end()
	}
}

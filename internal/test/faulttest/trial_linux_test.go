//go:build amd64 || arm64

package faulttest

import (
	"errors"
	"net/rpc"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// width is how many trials run at once, stopped ones aside.
const width = 12

// running is a semaphore with one element for each trial that counts toward width.
var running = make(chan struct{}, width)

func acquireTurn() { running <- struct{}{} }
func releaseTurn() { <-running }

// A trial is one connection with one fault.
type trial struct {
	t *testing.T
	setting
	address, dir     string
	dialer, listener *process
	victim           *process // one of those two
	killed           atomic.Bool
	interrupted      atomic.Pointer[rpc.Call]
}

func newTrial(t *testing.T, s setting) *trial {
	r := &trial{t: t, setting: s, address: testenv.ReservePort(t).String(), victim: start(t, watched)}
	if s.usesDir {
		r.dir = testenv.ShortDir(t)
	}
	t.Cleanup(r.victim.end)
	if r.dialer, r.listener = borrow(t), r.victim; s.atDialer {
		r.dialer, r.listener = r.listener, r.dialer
	}
	return r
}

func (r *trial) kill() unix.Errno {
	r.killed.Store(true)
	_ = r.victim.Signal(unix.SIGKILL)
	return 0
}

func (r *trial) stop() unix.Errno {
	_ = r.victim.Signal(unix.SIGSTOP)
	releaseTurn()
	time.Sleep(testenv.Stall)
	acquireTurn()
	_ = r.victim.Signal(unix.SIGCONT)
	return 0
}

func (r *trial) interrupt() unix.Errno {
	c := r.victim.begin("Interrupt")
	r.interrupted.Store(c)
	select {
	case <-c.Done:
		c.Done <- c
	case <-time.After(30 * time.Millisecond): // Close may be waiting for the held call
	}
	return 0
}

// must fails the test on err, unless that only says that p was killed.
func (r *trial) must(p *process, err error) {
	r.t.Helper()
	if _, reported := errors.AsType[rpc.ServerError](err); reported || p != r.victim || !r.killed.Load() {
		require.NoError(r.t, err)
	}
}

func (r *trial) listen() Result {
	r.t.Helper()
	result, err := r.listener.ask("Listen", Order{r.address, r.listens, r.declared, !r.dialerFirst, r.dir})
	r.must(r.listener, err)
	return result
}

func (r *trial) dial(transports []l5net.Transport) Result {
	r.t.Helper()
	result, err := r.dialer.ask("Dial", Order{r.address, transports, r.declared, r.dialerFirst, r.dir})
	r.must(r.dialer, err)
	return result
}

// run applies f at a step. It returns the dial's result, and the victim's steps.
func (r *trial) run(f fault, at step) (Result, []step) {
	w := &r.victim.watch
	if r.later {
		require.Empty(r.t, r.listen().Failure)
		require.Equal(r.t, Result{Transport: l5net.SHM}, r.dial(anyLocal))
	}
	w.arm(at, func() unix.Errno { return f.inject(r) })
	defer w.disarm()
	listening := r.later || r.listen().Failure == ""
	early := w.reached()
	result := r.dial(anyLocal)
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the dial's result: %+v", result)
		}
	}()
	steps := w.disarm()
	interrupted := r.interrupted.Load()
	if interrupted != nil {
		require.NoError(r.t, await(interrupted))
	}
	if !w.reached() || !f.mayFail(r, result) {
		require.True(r.t, listening)
		require.Empty(r.t, result.Failure+result.Cut)
	}
	r.must(r.dialer, r.dialer.tell("HangUp"))

	if r.killed.Load() {
		r.victim.end() // its port and name are free only now
		if r.victim = nil; r.atDialer {
			r.dialer = borrow(r.t)
		} else {
			r.listener = borrow(r.t)
		}
	}
	if !r.atDialer && (!listening || interrupted != nil || r.killed.Load()) {
		require.NoError(r.t, r.listener.tell("Retire"))
		require.Empty(r.t, r.listen().Failure)
		early = false
	}
	r.checkRecovery(early)
	return result, steps
}

// checkRecovery asserts that the next connection works, and that nothing is left. A
// listener that had a fault inside Listen may be without its door for good.
func (r *trial) checkRecovery(mayLackDoor bool) {
	transports := anyLocal
	if r.transport != l5net.TCP && !mayLackDoor {
		transports = []l5net.Transport{r.transport} // strict, so it neither falls back nor hurries
	}
	next := r.dial(transports)
	if strings.Contains(next.Failure, "accept4: ") { // the failed call was this connection's
		next = r.dial(transports)
	}
	require.Empty(r.t, next.Failure+next.Cut, "the next connection")
	require.NoError(r.t, r.dialer.tell("HangUp"))
	require.NoError(r.t, r.dialer.tell("Audit"), "the dialer")
	require.NoError(r.t, r.listener.tell("Retire"))
	require.NoError(r.t, r.listener.tell("Audit"), "the listener")
}

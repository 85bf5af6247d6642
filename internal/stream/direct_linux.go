package stream

import (
	"errors"
	"io"
	"math"
	"runtime"
	"syscall"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/racesync"
)

// A direct copy moves bytes between a link's own memory and a port, with no
// buffer between. It waits for one of the two at a time, and holds nothing of
// the other meanwhile, so that closing either never waits for the copy.

// await returns once a try on the side is worth making.
func (d *side) await() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for {
		if err := d.check(); err != nil || d.stop.Load() != 0 || d.s.link.Ready(d.dir) {
			return err
		}
		if d.dir == link.Read && len(d.s.held) > 0 {
			return nil
		}
		d.wait()
	}
}

// enter locks the side if that needs no wait and nothing stops its calls.
// Otherwise the copy goes back to await.
func (d *side) enter() bool {
	if !d.mu.TryLock() {
		return false
	}
	if d.stop.Load()&(closed|broken) != 0 || d.expired() {
		d.mu.Unlock()
		return false
	}
	return true
}

// A copier is one direct copy. Its callbacks are bound once, so that a long
// copy does not allocate.
type copier struct {
	s      *state
	lender link.Lender
	port   port
	onLoan func(memory []byte) int

	total, limit     int64
	blocked          bool // the port was
	special          bool // the side needs the ordinary Read or Write
	linkErr, portErr error
}

func (c *Conn) newCopier(p port) *copier {
	lender, lends := c.s.link.(link.Lender)
	if !lends || p == nil {
		return nil
	}
	k := &copier{s: c.s, lender: lender, port: p, limit: math.MaxInt64}
	k.onLoan = k.transfer
	return k
}

func (k *copier) transfer(memory []byte) (n int) {
	racesync.AfterReceive()
	n, k.portErr = k.port.transfer(memory[:min(int64(len(memory)), k.limit-k.total)])
	racesync.BeforeSend()
	k.total += int64(n)
	k.blocked = n == 0 && k.portErr == nil
	return n
}

// run copies through side d. It returns false if the ordinary copy has to take
// over, which also gives a port's lasting errors their usual form.
func (k *copier) run(d *side, op string, end error, try func(func([]byte) int) (int, error)) (handled bool, err error) {
	move := func() (blocked bool) {
		if !d.enter() {
			return false
		}
		defer d.mu.Unlock()
		k.blocked = false
		if k.special = d.stop.Load() != 0 || d.dir == link.Read && len(k.s.held) > 0; !k.special {
			if _, err := try(k.onLoan); err != nil {
				k.linkErr = k.s.translate(err, op, end)
			}
		}
		return k.blocked
	}
	for k.total < k.limit && k.linkErr == nil && k.portErr == nil {
		if k.linkErr = d.await(); k.linkErr == nil && (k.port.use(move) != nil || k.special) {
			return false, nil
		}
	}
	racesync.AfterReceive()
	switch {
	case errors.Is(k.portErr, io.EOF), errors.Is(k.linkErr, io.EOF):
	case k.linkErr != nil:
		err = k.s.opError(op, k.linkErr)
	default:
		err = k.portErr
	}
	return true, err
}

// fillFrom is ReadFrom for a reader that is a descriptor.
func (c *Conn) fillFrom(r io.Reader) (n int64, handled bool, err error) {
	defer runtime.KeepAlive(c)
	limited, _ := r.(*io.LimitedReader)
	if limited != nil {
		r = limited.R
	}
	source, _ := r.(syscall.Conn)
	k := c.newCopier(descriptorOf(source, link.Read))
	if k == nil {
		return 0, false, nil
	}
	if limited != nil {
		k.limit = limited.N
		defer func() { limited.N -= k.total }()
	}
	handled, err = k.run(&c.s.wr, "write", errPipe, k.lender.TryFill)
	return k.total, handled, err
}

// drainTo is WriteTo for a writer that is a descriptor or an upgraded connection.
func (c *Conn) drainTo(w io.Writer) (n int64, handled bool, err error) {
	defer runtime.KeepAlive(c)
	k := c.newCopier(sinkOf(w))
	if k == nil {
		return 0, false, nil
	}
	handled, err = k.run(&c.s.rd, "read", io.EOF, k.lender.TryDrain)
	return k.total, handled, err
}

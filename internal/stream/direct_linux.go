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

// fillFrom is ReadFrom for a reader that is a descriptor.
func (c *Conn) fillFrom(r io.Reader) (total int64, handled bool, err error) {
	defer runtime.KeepAlive(c)
	s := c.s
	limit := int64(math.MaxInt64)
	limited, _ := r.(*io.LimitedReader)
	if limited != nil {
		r, limit = limited.R, limited.N
		defer func() { limited.N -= total }()
	}
	lender, lends := s.link.(link.Lender)
	if !lends {
		return 0, false, nil
	}
	source, _ := r.(syscall.Conn)
	from := descriptorOf(source, link.Read)
	if from == nil {
		return 0, false, nil
	}

	var linkErr, portErr error
	move := func(read transfer) (blocked bool) {
		if !s.wr.enter() {
			return false
		}
		defer s.wr.mu.Unlock()
		if s.wr.stop.Load()&shut != 0 {
			return false
		}
		n, err := lender.TryFill(func(space []byte) (n int) {
			n, portErr = read(space[:min(int64(len(space)), limit-total)])
			blocked = n == 0 && portErr == nil
			racesync.BeforeSend()
			return n
		})
		if total += int64(n); err != nil {
			linkErr = s.translate(err, "write", errPipe)
		}
		return blocked
	}
	for total < limit && portErr == nil {
		if linkErr == nil {
			linkErr = s.wr.await()
		}
		if linkErr != nil {
			return total, true, s.opError("write", linkErr)
		}
		if s.wr.stop.Load()&shut != 0 {
			return total, false, nil // it is an error only if r has more
		}
		if err := from.use(move); err != nil {
			return total, false, nil // r says the same in its own words
		}
	}
	if errors.Is(portErr, io.EOF) {
		portErr = nil
	}
	return total, true, portErr
}

// drainTo is WriteTo for a writer that is a descriptor or an upgraded
// connection. What it leaves unhandled can be copied in the ordinary way.
func (c *Conn) drainTo(w io.Writer) (total int64, handled bool, err error) {
	defer runtime.KeepAlive(c)
	s := c.s
	lender, lends := s.link.(link.Lender)
	if !lends {
		return 0, false, nil
	}
	to := sinkOf(w)
	if to == nil {
		return 0, false, nil
	}

	var linkErr, portErr error
	special := false // bytes are held, or CloseRead was called
	move := func(write transfer) (blocked bool) {
		if !s.rd.enter() {
			return false
		}
		defer s.rd.mu.Unlock()
		if special = len(s.held) > 0 || s.rd.stop.Load() != 0; special {
			return false
		}
		n, err := lender.TryDrain(func(waiting []byte) (n int) {
			racesync.AfterReceive()
			n, portErr = write(waiting)
			blocked = n == 0 && portErr == nil
			return n
		})
		if total += int64(n); err != nil {
			linkErr = s.translate(err, "read", io.EOF)
		}
		return blocked
	}
	for linkErr == nil && portErr == nil {
		if linkErr = s.rd.await(); linkErr == nil && (to.use(move) != nil || special) {
			return total, false, nil
		}
	}
	racesync.AfterReceive()
	switch {
	case portErr != nil:
		return total, true, portErr
	case errors.Is(linkErr, io.EOF):
		return total, true, nil
	}
	return total, true, s.opError("read", linkErr)
}

package listener

import (
	"net"
	"slices"

	"github.com/l5net/l5/internal/setup"
)

// An entry is a connection that Accept has not returned yet.
type entry struct {
	visit setup.Visit
	conn  net.Conn // nil while the visit's handshake runs
}

// queue holds entries in the order in which the kernel gave them.
type queue []*entry

// next returns the index of the entry that Accept may return now, or -1.
//
// A finished entry passes only those whose dialers are still inside Dial. So
// a slow dialer delays nobody, and dials made one after another keep their order.
func (q queue) next() int {
	i := slices.IndexFunc(q, func(e *entry) bool { return e.conn != nil })
	if i < 0 || slices.ContainsFunc(q[:i], func(e *entry) bool { return !e.visit.Stalled() }) {
		return -1
	}
	return i
}

func (q *queue) take() net.Conn {
	i := q.next()
	if i < 0 {
		return nil
	}
	c := (*q)[i].conn
	*q = slices.Delete(*q, i, i+1)
	return c
}

// finish gives e its connection, or removes it if c is nil. It reports whether
// e was still queued.
func (q *queue) finish(e *entry, c net.Conn) bool {
	i := slices.Index(*q, e)
	if e.conn = c; i >= 0 && c == nil {
		*q = slices.Delete(*q, i, i+1)
	}
	return i >= 0
}

func (q queue) discourage() {
	for _, e := range q {
		if e.conn == nil {
			e.visit.Discourage()
		}
	}
}

// clear cancels the handshakes, and returns the finished connections.
func (q *queue) clear() (finished []net.Conn) {
	for _, e := range *q {
		if e.conn != nil {
			finished = append(finished, e.conn)
		} else {
			e.visit.Cancel()
		}
	}
	*q = nil
	return finished
}

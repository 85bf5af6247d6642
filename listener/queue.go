package listener

import (
	"net"
	"slices"
)

// An entry is a connection that Accept has not returned yet.
type entry struct {
	conn net.Conn // nil during its set-up

	// stalled reports whether the set-up waits for its client. Otherwise it
	// will stall or finish promptly.
	stalled func() bool
}

// queue holds entries in the order in which the kernel gave them.
type queue []*entry

// next returns the index of the entry that Accept may return now, or -1.
//
// A finished entry passes only those whose dialers are still inside Dial. So
// a slow dialer delays nobody, and dials made one after another keep their order.
func (q queue) next() int {
	i := slices.IndexFunc(q, func(e *entry) bool { return e.conn != nil })
	if i < 0 || slices.ContainsFunc(q[:i], func(e *entry) bool { return !e.stalled() }) {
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

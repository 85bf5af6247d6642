package listener

import (
	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/reason"
)

// backlog bounds the connections taken from the kernel ahead of Accept.
const backlog = 1024

var errBacklog = reason.ErrLimit.With("too many connections wait for Accept")

// countQueue follows a change of the queue. On TCP its connections would be in the
// kernel's, where they take no descriptor.
func (l *listener) countQueue() {
	if n := len(l.queue); n != l.counted {
		budget.Descriptors.Add(int64(n - l.counted))
		l.counted = n
	}
}

// whyFull returns why no connection may be taken for a dialer that waits, or nil.
func (l *listener) whyFull() error {
	if len(l.queue) >= backlog {
		return errBacklog
	}
	if l.waiting > 0 {
		return nil
	}
	err := budget.Descriptors.Take(1)
	if err == nil {
		budget.Descriptors.Add(-1)
	}
	return err
}

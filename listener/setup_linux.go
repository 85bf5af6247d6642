package listener

import (
	"net"
	"slices"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/stream"
)

// startSetUp queues a connection that has to wait for its client. It runs wait on a
// new goroutine, and then waited with l.mu held. Closing the listener must end wait.
func (l *listener) startSetUp(stalled func() bool, wait func() handshake.Result, waited func()) {
	e := &entry{stalled: stalled}
	if l.phase != closed {
		l.queue = append(l.queue, e)
		l.countQueue()
	}
	l.setUps++
	l.awaited++
	go func() {
		r := wait()
		l.mu.Lock()
		waited()
		l.mu.Unlock()
		if l.callsOut {
			l.releaseClose()
		} else {
			defer l.releaseClose()
		}

		var c net.Conn
		defer func() { // a callback may end the goroutine
			if !l.finishSetUp(e, c) && c != nil {
				stream.Reset(c)
			}
		}()
		c, _ = l.plan.Finish("accept", r)
	}()
}

// releaseClose ends Close's wait for a set-up.
func (l *listener) releaseClose() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.awaited--; l.phase == closed {
		l.changed.Broadcast()
	}
}

// finishSetUp gives e its connection, or removes it if c is nil. It reports whether
// e was still queued.
func (l *listener) finishSetUp(e *entry, c net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.advance()
	l.setUps--
	l.starved = false
	i := slices.Index(l.queue, e)
	if i >= 0 && c == nil {
		l.queue = slices.Delete(l.queue, i, i+1)
	} else if i >= 0 {
		e.conn = c
	}
	return i >= 0
}

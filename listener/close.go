package listener

import (
	"time"

	"github.com/l5net/l5/internal/stream"
)

// drainTime is how long a closed listener keeps connections for Accept.
const drainTime = time.Second

// A phase is how far a listener has closed.
//
// If another process has the socket, TCP would have left it every connection
// that Accept had not returned. We may have taken some, for their handshakes.
// Their dialers dial again if they still can, and Accept returns the rest.
type phase uint8

const (
	open    phase = iota
	closing       // it is not yet known which phase comes next
	draining
	closed
)

// Close waits for no code of the application's, which may be its caller. If l runs
// none, every socket that Close abandons is closed when it returns.
func (l *listener) Close() (err error) {
	takeHooked(l)
	l.run(func() { err = l.close() })
	return err
}

func (l *listener) close() error {
	l.mu.Lock()
	if l.phase != open {
		l.mu.Unlock()
		return l.inner.Close()
	}
	l.phase = closing
	l.stopTimer()
	l.beginClosing()
	l.fetch.closeWatch()
	l.mu.Unlock()

	// The socket goes first, so that a dialer whose knock is declined finds its
	// connection reset already, and the last fetch still finds its knock.
	err := l.inner.Close()
	l.mu.Lock()
	for l.tcp != nil && l.fetch.running && (!l.fetch.finishing || !l.callsOut) {
		l.changed.Wait()
	}
	l.dropPlaceholder()
	drain := !l.drained()
	l.mu.Unlock()
	if l.door != nil {
		l.door.Close()
		drain = drain && l.door.Outlived()
	}
	if !drain {
		l.abandon()
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phase, l.timer = draining, time.AfterFunc(drainTime, l.abandon)
	l.advance()
	return err
}

func (l *listener) drained() bool { return len(l.queue) == 0 && !l.fetch.running }

// abandon resets every connection that Accept has not returned.
func (l *listener) abandon() {
	l.mu.Lock()
	l.phase = closed
	l.endSetUps()
	unaccepted := l.queue
	l.queue = nil
	l.countQueue()
	l.changed.Broadcast()
	l.mu.Unlock()
	for _, e := range unaccepted {
		if e.conn != nil { // a set-up that finds its entry gone resets its own
			stream.Reset(e.conn)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.awaited > 0 {
		l.changed.Wait()
	}
}

func (l *listener) stopTimer() {
	if l.timer != nil {
		l.timer.Stop()
	}
}

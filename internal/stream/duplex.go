package stream

import (
	"time"

	"github.com/l5net/l5/internal/link"
)

// setDuplexDeadline needs sleepers.mu.
func (d *side) setDuplexDeadline(t time.Time) {
	if z := &d.s.sleepers; d.dir == link.Read {
		_ = z.duplex.SetReadDeadline(t)
	} else {
		_ = z.duplex.SetWriteDeadline(t)
	}
}

// parkAtDuplex sleeps on the link's own socket. An error is a time-out: the
// caller looks again.
func (d *side) parkAtDuplex() {
	d.sleep.slept = false
	if z := &d.s.sleepers; d.dir == link.Read {
		_ = z.raw.Read(d.sleep.listen)
	} else {
		_ = z.raw.Write(d.sleep.listen)
	}
}

// listenAtDuplex looks once, because the netpoller forgets earlier edges. After
// a sleep, the caller's next try is as cheap as a look.
func (d *side) listenAtDuplex(uintptr) bool {
	over := d.sleep.slept || d.s.link.Ready(d.dir)
	d.sleep.slept = true
	return over
}

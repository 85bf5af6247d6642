package rdmaconn

import "github.com/l5net/l5/internal/ledger"

// A tally keeps the ledger's gauges of the bytes that wait each way.
type tally struct {
	unreadShown, unackedShown ledger.Gauge // zero before List, and from Close on

	unread        int
	posted, acked uint64 // bytes of the stream

	// marks is a ring of the signalled sends that are under way. When it is full the
	// newest moves on, so that acked only lags.
	marks        [8]mark
	first, count uint8
}

// A mark says how much of the stream a send's completion accounts for.
type mark struct{ send, bytes uint64 }

// List implements link.Listed.
func (s *stream) List(e *ledger.Entry) ledger.Path {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.unreadShown, s.tally.unackedShown = e.LinkGauges()
	s.tally.addUnread(0)
	s.showUnacked()
	return ledger.Path{Source: ledger.Gauges, Device: s.device.Name, DevicePort: int(s.device.Port)}
}

// unlist comes first in Close, since the stream can outlive its entry.
func (t *tally) unlist() { t.unreadShown, t.unackedShown = ledger.Gauge{}, ledger.Gauge{} }

func (t *tally) addUnread(n int) {
	t.unread += n
	t.unreadShown.Set(t.unread)
}

func (t *tally) mark(i uint8) *mark { return &t.marks[(t.first+i)%uint8(len(t.marks))] }

func (t *tally) signalled(send uint64) {
	t.count = min(t.count+1, uint8(len(t.marks)))
	*t.mark(t.count - 1) = mark{send, t.posted}
}

func (t *tally) completed(send uint64) {
	for ; t.count > 0 && t.mark(0).send <= send; t.first, t.count = t.first+1, t.count-1 {
		t.acked = t.mark(0).bytes
	}
}

func (s *stream) showUnacked() {
	s.tally.unackedShown.Set(int(s.tx.bytes-s.tally.acked) + len(s.tx.pushed))
}

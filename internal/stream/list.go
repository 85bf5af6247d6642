package stream

import (
	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/wire"
)

// list puts a new connection in the ledger.
func (s *state) list() {
	c := ledger.Connection{Local: wire.AddrPort(s.tcp.LocalAddr()), Remote: wire.AddrPort(s.tcp.RemoteAddr()), Transport: uint8(s.transport)}
	s.entry.Open()
	s.rd.total, s.wr.total, s.heldShown = s.entry.StreamGauges()
	if l, ok := s.link.(link.Listed); ok {
		c.Path = l.List(&s.entry)
	}
	s.entry.Show(c)
}

// unlist needs both directions' locks. The entry stays open for the link's sake.
func (s *state) unlist() {
	var none ledger.Gauge
	s.rd.total, s.wr.total, s.heldShown = none, none, none
	s.entry.Hide()
}

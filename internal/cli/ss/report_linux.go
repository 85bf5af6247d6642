package ss

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

func newReport() *Report {
	return &Report{Connections: []*Connection{}, Listeners: []Listener{}, Notes: []Note{}}
}

// note adds a note on no process in particular.
func (r *Report) note(kind NoteKind, text string) { r.Notes = append(r.Notes, Note{kind, nil, text}) }

// noteOn adds a note on a process, unless that would repeat one of the last few.
func (r *Report) noteOn(o Owner, kind NoteKind, text string) {
	const few = 16
	text = fmt.Sprintf("process %d (%s): %s", o.PID, o.Process, text)
	if !slices.ContainsFunc(r.Notes[max(len(r.Notes)-few, 0):], func(n Note) bool { return n.Text == text }) {
		r.Notes = append(r.Notes, Note{kind, &o.PID, text})
	}
}

func (r *Report) sort() {
	slices.SortStableFunc(r.Connections, func(a, b *Connection) int {
		return cmp.Or(cmp.Compare(a.PID, b.PID), compare(a.Local, b.Local), compare(a.Peer, b.Peer))
	})
	slices.SortStableFunc(r.Listeners, func(a, b Listener) int { return cmp.Or(cmp.Compare(a.PID, b.PID), a.Local.Compare(b.Local)) })
	slices.SortFunc(r.Notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(orZero(a.PID), orZero(b.PID)), cmp.Compare(a.Text, b.Text))
	})
	r.Notes = slices.CompactFunc(r.Notes, func(a, b Note) bool { return a.Text == b.Text })
}

func compare(a, b *netip.AddrPort) int { return orZero(a).Compare(orZero(b)) }

func orZero[T int | netip.AddrPort](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func count(n uint64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

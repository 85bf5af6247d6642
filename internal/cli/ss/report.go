package ss

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// A Report is what -json prints. A nil pointer is a value that is not known, or that does not apply.
type Report struct {
	Connections []*Connection `json:"connections"`
	Listeners   []Listener    `json:"listeners"`
	Notes       []Note        `json:"notes"`
}

// An Owner is a process.
type Owner struct {
	PID     int     `json:"pid"`
	Process string  `json:"process"` // escaped
	Network *uint64 `json:"netns"`   // its namespace's inode
}

// A Connection is one end of an upgraded connection.
type Connection struct {
	Owner
	Transport  string          `json:"transport"`
	Local      *netip.AddrPort `json:"local"`
	Peer       *netip.AddrPort `json:"peer"`
	RecvQueue  *uint64         `json:"recv_queue"`
	SendQueue  *uint64         `json:"send_queue"`
	Read       uint64          `json:"bytes_read"`
	Written    uint64          `json:"bytes_written"`
	Device     *string         `json:"device"` // escaped
	DevicePort *int            `json:"device_port"`
}

// A Listener is one of l5net's.
type Listener struct {
	Owner
	Local netip.AddrPort `json:"local"`
	Off   bool           `json:"off"`
}

// A Note says what could not be seen.
type Note struct {
	Kind NoteKind `json:"kind"`
	PID  *int     `json:"pid"`
	Text string   `json:"text"`
}

// A NoteKind is the part of a note that scripts can rely on.
type NoteKind string

// The kinds of note.
const (
	Denied     NoteKind = "denied"
	Hidden     NoteKind = "hidden"
	NoProcess  NoteKind = "no-process"
	NoLedger   NoteKind = "no-ledger"
	Unlisted   NoteKind = "unlisted"
	Version    NoteKind = "version"
	Corrupt    NoteKind = "corrupt"
	Unreadable NoteKind = "unreadable"
)

func newReport() *Report {
	return &Report{Connections: []*Connection{}, Listeners: []Listener{}, Notes: []Note{}}
}

// note adds a note on no process in particular.
func (r *Report) note(kind NoteKind, text string) { r.Notes = append(r.Notes, Note{kind, nil, text}) }

// noteOn adds a note on a process, unless that would repeat the last.
func (r *Report) noteOn(o Owner, kind NoteKind, text string) {
	text = fmt.Sprintf("process %d (%s): %s", o.PID, o.Process, text)
	if len(r.Notes) == 0 || r.Notes[len(r.Notes)-1].Text != text {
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

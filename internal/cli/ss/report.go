package ss

import "net/netip"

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

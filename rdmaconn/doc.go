// Package rdmaconn carries a connection's bytes over a reliable connected queue
// pair. It is a part of package l5net, which is the one to import.
//
// Bytes travel as SENDs between slots of registered memory. No slot is open to
// remote access, so a guessed key reaches no data.
//
//	Write ─▶ send slots ── SEND ──▶ receive slots ─────────────▶ Read
//	                     ◀─ credits ──     └─▶ backlog (heap) ──┘
//
// A sender uses one credit for each data message, so a receive always waits for
// it. When the application is slow to read, full slots move to a backlog on the
// heap. That gives TCP's depth of buffering with little locked memory.
//
// Nothing lingers after a process exits, as a TCP socket's data does. So a
// Write ends only when the peer's device has acknowledged its last byte.
//
// One goroutine for each device waits on its completion channel in the
// netpoller. It wakes sleeping calls, and returns credits while the
// application is away. A caller that polls does that work itself.
//
// A process's first few links have their own completion queues and slots. The
// rest are members of a hub, and share those.
package rdmaconn

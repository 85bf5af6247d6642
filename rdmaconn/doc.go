// Package rdmaconn carries a connection's bytes over a reliable connected queue
// pair. None of its exports is for programs, which import package l5net.
//
// Bytes travel as SENDs between buffers of registered memory. No buffer is open
// to remote access, so a guessed key reaches no data.
//
//	Write ─▶ send buffers ── SEND ──▶ receive buffers ─────────▶ Read
//	                      ◀─ credits ──    └─▶ backlog (heap) ──┘
//
// A sender uses one credit for each data message, so a receive always waits for
// it. When the application is slow to read, full buffers move to a backlog on the
// heap. That gives TCP's depth of buffering with little locked memory. Package
// sizing chooses the buffers and the window of credits.
//
// Nothing lingers after a process exits, as a TCP socket's data does. So a Write
// ends only when the peer's device has acknowledged its last byte: see endWrite.
//
// # Types
//
//	driver       what the handshake and the knock call
//	attempt      connects one queue pair, by rdma_cm or by wiring
//	channel      an attempt that carries a knock, as the side channel
//	stream       the bytes, the credits and the ending; the link.Link
//	queue        a stream's completions and send buffers: a privateQueue
//	             for the first few, and then a member of a sharedQueue
//	manager      the goroutines that wait for events, and route them by tag
//
// # Life cycle
//
//	request, accept or wire ─▶ established ─▶ probed ─▶ committed ─▶ closed in band
//	     │                          │ a knock's   │         │              │
//	     │                          │ messages    │         ▼              ▼
//	     └──────────────────────────┴─────────────┴─────▶ down ───────▶ destroyed
//
// An error, a disconnect or a failed device marks a stream down. What had arrived
// stays readable, and the TCP socket then tells EOF from a loss: see ending.
//
// # Locks
//
// They are taken in this order, after a door's or a rendezvous's:
//
//	stream.freeing, sharedQueue.polling, stream.mu, domain.mu, sharedQueue.mu
//
// A stream that is not yet a member may take polling under its own lock, since no
// poll can reach it. No other lock is held while one of these is taken.
package rdmaconn

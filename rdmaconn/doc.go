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
// heap. That gives TCP's depth of buffering with little locked memory. Credits
// stop when the backlog reaches the depth that the two ends have set, or what the budget
// allows it. Package sizing chooses the buffers and the window of credits, which widens
// while a connection streams.
//
// Nothing lingers after a process exits, as a TCP socket's data does. So a Write
// ends only when the peer's device has acknowledged its last byte: see endWrite.
// A pipelined one ends once its bytes have their credits, and until they have arrived
// an exit reads as a reset: see exitMark.
//
// A port is a device's, unless it is called a TCP port. rdma_cm's port numbers
// count as TCP ports.
//
// # Files
//
//	driver, ports       what the handshake calls, and which ports it may use
//	portlist            how long a look at the host's ports is kept
//	knock, channel      the door and the knock, and the side channel that they open
//	rendezvous, wiring  both ends of an offer, with rdma_cm and without
//	attempt             one queue pair, from its id to the commit
//	connect, listen     how rdma_cm starts an attempt, at each end
//	blocking            the verbs that wait for the network
//	stream              the link.Link
//	write, send         its outgoing half: the calls and the messages; also borrow
//	receive, window     its incoming half; also backlog and depth
//	end, exit, close    how the peer ends it, this process's exit, and this end's calls
//	list                what "l5 ss" sees of it
//	store               registered memory, and the pool of buffers in it
//	queue               what a stream needs of its queue pair, of either kind
//	private             the first few streams have completions and buffers of their own
//	member              the rest use a sharedQueue: shared, sharedpoll, lostreceives
//	manager             the goroutines that wait for events, and route them by tag
//	removal             what a failed port or device does to its streams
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
// They are taken in this order, after the listener's, a door's or a rendezvous's:
//
//	manager.draining, stream.freeing, sharedQueue.polling, stream.mu, domain.mu, store.mu
//
// A stream that is not yet a member may take polling last, since no poll can
// reach it. The package's other locks are innermost. The goroutines that handle
// events wait for no lock that is held across a wait for the network.
package rdmaconn

// Package peering is what a dialing process and a listener keep from their first
// contact: one file of shared memory with a slot for each connection, and one Unix
// socket that wakes either end and tells it of the other's death.
//
//	| header | record 0 | record 1 | … | the dialer's pool | the listener's pool |
//	 ╰──────────── table ─────────────╯
//
// A record has a slot's state, and the control blocks of its two rings. Those take
// their chunks from the pool of the end that writes: see package pool.
//
// A handshake makes the peering, and its connection gets slot 0. A later dial
// announces its TCP addresses in a free slot, and the listener claims that slot
// when it accepts the connection. No message is sent, and one atomic operation on
// the slot's state decides the transport for both ends:
//
//	free ── Announce ──▶ announced ── Claim ────▶ both ends hold it ──▶ free
//	                         │ Decline, or Settle first       Release, at each end
//	                         ╰──────────────────▶ TCP, and free
//
// A peering closes when it has had no connection for linger, and the peer has read
// or let go of all that its connections have left in the pool.
//
// The peer can write anything into the table at any time. So every loop over it is
// bounded, and each end keeps its own account of the slots that it has open.
//
// Locks are taken in the order Peering.mu, Set.mu, package pool's, bell.mu.
package peering

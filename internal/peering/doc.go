// Package peering is what a dialing process and a listener keep from their first
// contact: one file of shared memory with a slot for each connection, and one Unix
// socket that wakes either end and tells it of the other's death.
//
//	| header | record 0 | record 1 | … | rings of slot 0 | rings of slot 1 | …
//	 ╰──────── table, always mapped ──╯ ╰── each mapped when it is first used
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
// An end keeps a released slot's mapping and pages for the next connection, and
// sweeps them away after linger. A peering with nothing left to sweep closes.
//
// The peer can write anything into the table at any time. So every loop over it is
// bounded, and each end keeps its own account of the slots that it has open.
//
// Locks are taken in the order Peering.mu, Set.mu, bell.mu.
package peering

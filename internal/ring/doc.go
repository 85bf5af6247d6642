// Package ring is a single-producer, single-consumer byte queue in memory that
// two processes share. It makes no system call and trusts nothing it loads.
//
// Head and tail count bytes since the start and never wrap. The unread bytes lie
// in a chain of chunks, and a link at the end of each names the next:
//
//	           head                                          tail
//	            ▼                                             ▼
//	|  read  |##########|link|─▶|##############|link|─▶|######|  free  |
//
// The writer takes chunks from its Supply, and puts them back once head has passed
// them, so the memory follows the unread bytes. A writer that finds the ring empty
// starts a new chain: base is where that begins in the stream, and first is its
// first chunk. Both are stable while any byte is unread, and a reader loads them
// after tail. A chain can start at home, the small chunk in the Control itself. So
// small messages need no supply, and a writer that is refused one still gets on.
//
// Each end keeps its own index in private memory and only ever stores the
// shared copy. It loads the other's index once, checks it, and uses the copy.
// Whatever the peer writes, every access stays inside a chunk.
//
// # Waking
//
// Each end's sleep is a store followed by a load, mirrored by the other end:
//
//	sleeper                     waker
//	1. set wanted               1. move the index
//	2. load the index           2. load wanted
//	3. unmoved: sleep           3. set: clear it and ring
//
// Go's atomics are sequentially consistent on every architecture, so at least
// one of the two loads sees the other end's store.
package ring

// Package ring is a single-producer, single-consumer byte queue in memory that
// two processes share. It makes no system call and trusts nothing it loads.
//
// Head and tail count bytes since the start and never wrap. A byte's place is
// its position less base, modulo the size:
//
//	0        head-base            tail-base                      size
//	|  free  |#### unread bytes ####|            free             |
//	         ^ the reader moves     ^ the writer moves
//
// A writer that finds the ring empty sets base to tail, which starts it again
// at offset 0. So a ring of megabytes touches one page while its reader keeps
// up. Base is stable while any byte is unread, and a reader loads it after tail.
//
// Each end keeps its own index in private memory and only ever stores the
// shared copy. It loads the other's index once, checks it, and uses the copy.
// Whatever the peer writes, every access stays inside the data.
//
// # Waking
//
// Each end's sleep is a store followed by a load, mirrored by the other end:
//
//	sleeper                     waker
//	1. wanted = 1               1. move the index
//	2. load the index           2. load wanted
//	3. unmoved: sleep           3. set: clear it and ring
//
// Go's atomics are sequentially consistent on every architecture, so at least
// one of the two loads sees the other end's store.
package ring

// Package spin is the first stage of a wait: polling, while that is likely to
// cost less than a sleep and a wake-up.
//
// Connections share a poll group, and at most one goroutine polls for a group at
// a time. The first to wait becomes its poller. Later ones park on a channel
// without arming their links, so their peers make no system call, and the poller
// polls for them.
//
//	Wait ──▶ group free? ──yes──▶ poll for all, yield, repeat ──▶ done, or budget spent
//	             │no                ▲                                 │
//	             ▼                  │ promoted                        ▼
//	           park ────────────────┴──▶ done, or budget spent   promote a parked waiter
//
// With many waiters, each first yields to the other goroutines twice, and looks
// at its own link after each yield. That is cheaper than parking.
//
// One rule keeps polling from costing more than it saves. A group has an account. Each
// wait that polling ends earns what a sleep would have cost, and the poller pays for
// the time that passes, less the short turns that it gives to others. An account that
// is overdrawn pauses polling, for longer each time. That covers a slow peer, a peer
// that needs this CPU, and CPU-bound threads or goroutines that a yield lets in,
// without telling them apart.
//
// No bet is made where it cannot win: after a long gap between waits, or with one CPU.
// There are fewer groups than CPUs, so some P is always free to run the
// application's other goroutines and to serve the netpoller.
package spin

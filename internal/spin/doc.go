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
// Four rules keep polling from costing more than it saves. A group polls only
// while waits follow each other closely. Each wait has a budget of polling
// time. A waiter whose budget ran out skips the next waits, twice as many each
// time. And a poller yields its CPU to other threads, and the process backs off
// from polling if those keep it.
//
// There are fewer groups than Ps, so some P is always free to run the
// application's other goroutines and to serve the netpoller.
package spin

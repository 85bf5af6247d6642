// Package spin is the first stage of a wait: polling, while that is likely to
// cost less than a sleep and a wake-up.
//
// Connections share a hub, and at most one goroutine polls for a hub at a time.
// The first to wait becomes the leader. Later ones follow: they park on a
// channel without arming their links, so their peers make no system call, and
// the leader polls for them.
//
//	Wait ──▶ hub free? ──yes──▶ lead: poll all, yield, repeat ──▶ ready, or budget spent
//	             │no                ▲                                   │
//	             ▼                  │ promoted                          ▼
//	           follow ──────────────┴──▶ ready, or budget spent    promote a follower
//
// With many waiters, each first goes round the run queue twice, looking
// at its own link once a round. That is cheaper than following.
//
// Four rules keep polling from costing more than it saves. A hub polls only
// while waits follow each other closely. Each wait has a budget of polling
// time. A waiter whose budget ran out sits out the next waits, twice as many
// each time. And a poller gives way to other threads, and stops for a while if
// those keep the CPU.
//
// There are fewer hubs than Ps, so some P is always free to run the
// application's other goroutines and to serve the netpoller.
package spin

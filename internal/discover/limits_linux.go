package discover

import "time"

const (
	// claimTimeout is how long a dial waits for a door to claim its
	// connection. For silenceMemory after a door has let that pass, dials wait
	// only claimRetryTimeout, which is still ample for a healthy listener.
	claimTimeout      = 500 * time.Millisecond
	claimRetryTimeout = 10 * time.Millisecond
	silenceMemory     = 10 * time.Second

	// nudgeAfter is how long an announcement waits for an Accept that needs no telling.
	nudgeAfter = time.Millisecond

	// remoteTimeout bounds a knock at a host that is known to answer, and the
	// wait for a late answer from one that is not.
	remoteTimeout = time.Second

	// The first dial to a host waits for an answer for heldRoundTrips, within
	// these bounds. The kernel holds an ACK for 200 ms at most.
	heldRoundTrips   = 4
	minHold, maxHold = 20 * time.Millisecond, 160 * time.Millisecond

	// refreshEvery bounds how often a door looks for new devices.
	refreshEvery = time.Second

	// rejectionMemory is how long an address that rejected a knock gets no other.
	rejectionMemory = time.Second

	// A door holds this many knocks whose connection has not come, of which
	// maxUnread may not have said their address yet. The oldest makes way.
	maxKnocks = 1024
	maxUnread = 64

	// maxRelays bounds the knocks from other hosts that a door is passing on.
	maxRelays = 64

	// maxSiblings bounds the listeners of one address that take knocks, and
	// maxWatchers those that wait for one of their names.
	maxSiblings = 256
	maxWatchers = 256

	// A dialer looks for siblings until this many indexes in a row are free. A
	// door that moves to a lower index keeps its old name for lingerTime.
	indexGap   = 2
	lingerTime = 100 * time.Millisecond

	// reapEvery is how often a door with pending knocks looks for dead ones.
	// It looks every rereadEvery while a new one is unread.
	reapEvery   = 50 * time.Millisecond
	rereadEvery = time.Millisecond
)

package discover

import (
	"time"

	"github.com/l5net/l5/internal/handshake"
)

const (
	// claimTimeout is how long a dial waits for a door to claim its
	// connection. For silenceMemory after a door has let that pass, dials wait
	// only claimRetryTimeout, which is still ample for a healthy listener.
	claimTimeout      = 500 * time.Millisecond
	claimRetryTimeout = 10 * time.Millisecond
	silenceMemory     = 10 * time.Second

	// nudgeAfter is how long an announcement waits for an Accept that needs no telling.
	nudgeAfter = time.Millisecond

	// remoteTimeout is how long a host that has answered before may be silent, and
	// the wait for a late answer from one that has not. The first gets a ping once a
	// knock has waited for recheckAfter.
	remoteTimeout = time.Second
	recheckAfter  = 250 * time.Millisecond

	// These bound briefWait, which is all that a host without RDMA costs.
	minBriefWait, maxBriefWait = 20 * time.Millisecond, 160 * time.Millisecond

	// slowAnswer is the time for a knock's answer from which its message, too, may
	// miss the 200 ms for which the kernel holds an ACK.
	slowAnswer = 50 * time.Millisecond

	// maxSetUps dials to one address set up RDMA at a time. The others wait for
	// lineTimeout at most, and only while an upgrade comes every linePatience.
	maxSetUps    = 8
	lineTimeout  = time.Minute
	linePatience = handshake.ClientTimeout + time.Second

	// refreshEvery bounds how often a door looks for new devices, or for its file
	// in the shared directory.
	refreshEvery = time.Second

	// A door has files for this many addresses, of which maxPublishedAhead are made
	// before any connection has come there.
	maxPublished      = 64
	maxPublishedAhead = 8

	// shunMemory is how long an address's doors in the directory get no knock, after
	// one has shown a wrong mark.
	shunMemory = time.Hour

	// rejectionMemory is how long an address that rejected a knock gets no other.
	rejectionMemory = time.Second

	// A door holds this many knocks whose connection has not come, of which
	// maxUnread from this host may not have said their address yet. The oldest makes way.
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

	// handOverTimeout is how long Close waits for a sibling to take its door's name.
	handOverTimeout = 100 * time.Millisecond

	// reapEvery is how often a door with pending knocks looks for dead ones.
	// It looks every rereadEvery while a new one is unread.
	reapEvery   = 50 * time.Millisecond
	rereadEvery = time.Millisecond
)

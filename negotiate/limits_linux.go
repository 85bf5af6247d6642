package negotiate

import "time"

const (
	// claimTimeout is how long a dial waits for a door to claim its
	// connection. For silenceMemory after a door has let that pass, dials wait
	// only claimRetryTimeout, which is still ample for a healthy listener.
	claimTimeout      = 500 * time.Millisecond
	claimRetryTimeout = 10 * time.Millisecond
	silenceMemory     = 10 * time.Second

	// The dialer gives up on a handshake well before the listener does, so a
	// commit cannot cross the listener's giving up.
	dialerTimeout   = 3 * time.Second
	commitGrace     = time.Second
	listenerTimeout = 6 * time.Second

	// helloTimeout is how long a listener looks for a declared peer's hello.
	helloTimeout = 500 * time.Millisecond

	// remoteTimeout bounds a knock at a host that is known to answer, and the
	// wait for a late answer from one that is not.
	remoteTimeout = time.Second

	// The first dial to a host waits for an answer for heldRoundTrips, within
	// these bounds. The kernel holds an ACK for 200 ms at most.
	heldRoundTrips   = 4
	minHold, maxHold = 20 * time.Millisecond, 160 * time.Millisecond

	// refreshEvery bounds how often a door looks for new devices.
	refreshEvery = time.Second

	// rebuffMemory is how long a port that rejected a knock gets no other.
	rebuffMemory = time.Second

	// maxOffers bounds the offers of RDMA in one handshake, each of one port.
	maxOffers = 16

	// maxHosts bounds the hosts whose habits are remembered, and the addresses
	// whose doors are.
	maxHosts = 1 << 14

	// A door holds this many knocks whose connection has not come, of which
	// maxUnread may not have said their address yet. The oldest makes way.
	maxKnocks = 1024
	maxUnread = 64

	// maxHellosDue bounds the addresses at which a door expects a hello.
	maxHellosDue = 4 * maxKnocks

	// maxDeferred bounds the silent plain connections that a door withholds.
	maxDeferred = 256

	// maxRelays bounds the knocks from other hosts that a door is passing on.
	maxRelays = 64

	// maxSiblings bounds the listeners of one address that take knocks, and
	// maxWatchers those that wait for one of their names.
	maxSiblings = 256
	maxWatchers = 256

	// A dialer looks for siblings until this many slots in a row are empty. A
	// door that moves to a lower slot keeps its old one for lingerTime.
	slotGap    = 2
	lingerTime = 100 * time.Millisecond

	// reapEvery is how often a door with pending knocks looks for dead ones.
	// It looks every rereadEvery while a new caller has yet to speak.
	reapEvery   = 50 * time.Millisecond
	rereadEvery = time.Millisecond
)

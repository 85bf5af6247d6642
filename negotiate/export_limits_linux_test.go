package negotiate

// LongestTimeout is what a stall must outlast.
const LongestTimeout = max(claimTimeout+dialerTimeout+commitGrace, listenerTimeout, helloTimeout, remoteTimeout)

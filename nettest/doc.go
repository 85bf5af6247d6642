// Package nettest checks that a [net.Conn] behaves as Go's TCP does on Linux.
//
// It runs golang.org/x/net/nettest, then checks what programs lean on beyond
// it: error shapes, buffering, half-close, resets, deadlines that reach blocked
// calls, and the optional methods that libraries look for. [TestConn] needs
// only a way to make a connected pair. [TestNetwork] adds dialing, listening
// and peers in another process.
//
// No check measures speed or assumes instant delivery, so the suite also serves
// slow and emulated links.
package nettest

package stream_test

import (
	"fmt"
	"math/rand/v2"
)

type verb string

const (
	read          verb = "read"           // one that does not wait for long
	readInVain    verb = "read in vain"   // until a short deadline
	startRead     verb = "start to read"  // one byte, which has not come
	write         verb = "write"          // one that does not wait
	transfer      verb = "transfer"       // a long write, beside the peer's read
	drain         verb = "drain"          // WriteTo, until the end or a deadline; size is what waits
	fill          verb = "fill"           // write until stopped, and then the peer reads it all
	readDeadline  verb = "read deadline"  // size 0 lifts it, and 1 expires it
	writeDeadline verb = "write deadline" // likewise
	linger        verb = "linger"         // SetLinger(-size)
	closeRead     verb = "close read"
	closeWrite    verb = "close write"
	closeBoth     verb = "close"
)

// A way is the method through which a step moves its bytes.
type way string

const (
	plainly way = "plainly"  // Read and Write; a drain's writer is of the test's own type
	byFile  way = "by file"  // ReadFrom and WriteTo
	byLimit way = "by limit" // ReadFrom, with a LimitedReader
	rawly   way = "rawly"    // RawConn
)

var ways = map[verb][]way{
	read: {plainly, plainly, rawly}, readInVain: {plainly, rawly}, drain: {plainly, byFile},
	write: {plainly, plainly, plainly, byFile, byLimit, rawly}, transfer: {plainly, byFile, byLimit, rawly}, fill: {byFile, byLimit, rawly},
}

// A step is one call on one end of a connection.
type step struct {
	end  int
	verb verb
	way  way
	size int

	wakes [2]bool // the step ends that end's started read
	after [2]view
}

func (s step) String() string { return fmt.Sprintf("%c: %s %d %s", 'a'+s.end, s.verb, s.size, s.way) }

// A view is enough of an end's state to tell whether a call would wait. It
// predicts no result: those come from TCP.
type view struct {
	unread                    int
	reading                   bool
	readExpired, writeExpired bool
	readShut, writeShut       bool
	closed, abortive          bool
	reset                     bool // the peer has closed, and refuses bytes
}

// maxUnread keeps bytes out of TCP's send queue, where a reset would drop them.
const maxUnread = 32 << 10

func (v *view) writes() bool { return !v.closed && !v.writeExpired && !v.writeShut }
func (v *view) reads() bool  { return !v.closed && !v.readExpired }

func (v *view) waits(peer *view) bool {
	return v.reads() && v.unread == 0 && !v.readShut && !peer.writeShut && !peer.closed
}

// known lists what docs/migrating.md gives under "Differences". Scripts stay
// clear of these.
var known = map[string]func(s step, v, peer *view) bool{
	"a half-close of a connection that is over succeeds, where TCP gives ENOTCONN": func(s step, v, peer *view) bool {
		over := v.reset || v.writeShut && (peer.writeShut || peer.closed)
		return (s.verb == closeRead || s.verb == closeWrite) && !v.closed && over
	},
	"bytes for an end that has shut both ways are kept, where TCP resets": func(s step, v, peer *view) bool {
		return (s.verb == write || s.verb == transfer || s.verb == fill) && v.writes() && peer.readShut && peer.writeShut && !peer.closed
	},
	"a raw write after a reset gives EPIPE, where TCP first gives ECONNRESET": func(s step, v, _ *view) bool {
		return s.verb == write && s.way == rawly && v.reset
	},
}

func script(seed uint64) (steps []step) {
	r := rand.New(rand.NewPCG(seed, 0))
	var views [2]view
next:
	for length := 5 + r.IntN(40); len(steps) < length; {
		s := step{end: r.IntN(2)}
		v, peer := &views[s.end], &views[1-s.end]
		if v.closed && r.IntN(4) > 0 || !s.choose(r, v, peer) {
			continue
		}
		if all := ways[s.verb]; s.size > 0 && all != nil || s.verb == drain || s.verb == fill {
			s.way = all[r.IntN(len(all))]
		}
		for _, differs := range known {
			if differs(s, v, peer) {
				continue next
			}
		}
		s.apply(v, peer)
		for i := range views {
			if v := &views[i]; v.reading && !v.waits(&views[1-i]) {
				s.wakes[i], v.reading, v.unread = true, false, max(v.unread-1, 0)
			}
		}
		s.after = views
		steps = append(steps, s)
	}
	return steps
}

var verbs = []verb{
	read, read, read, read, read, read, write, write, write, write, write, write, transfer, drain, fill,
	readDeadline, readDeadline, writeDeadline, writeDeadline, linger, closeRead, closeWrite, closeBoth, closeBoth,
}

// choose fills in s, and reports whether its outcome is free of races.
func (s *step) choose(r *rand.Rand, v, peer *view) bool {
	s.verb = verbs[r.IntN(len(verbs))]
	size := r.IntN(1 << r.IntN(16))
	switch s.verb {
	case read:
		if s.size = size; size > 0 && v.waits(peer) {
			s.verb, s.size = [...]verb{readInVain, startRead}[r.IntN(2)], 1
		} else if v.unread > 0 {
			s.size = min(size, v.unread)
		}
		return !v.reading
	case write:
		if s.size = min(size, maxUnread-peer.unread); peer.closed {
			s.size %= 1000 // the peer's answer could overtake a second packet
		}
	case drain:
		s.size = v.unread
		return !v.reading
	case transfer, fill:
		if s.verb == transfer {
			s.size = r.IntN(1 << 20)
		}
		return v.writes() && peer.waits(v) && !peer.reading
	case readDeadline, writeDeadline, linger:
		s.size = r.IntN(3) / 2
	}
	return true
}

func (s *step) apply(v, peer *view) {
	if v.closed {
		return
	}
	switch s.verb {
	case read, drain:
		if v.reads() {
			v.unread = max(v.unread-s.size, 0)
		}
	case startRead:
		v.reading = true
	case write:
		if v.writes() && peer.closed {
			v.reset = v.reset || s.size > 0
		} else if v.writes() {
			peer.unread += s.size
		}
	case readDeadline:
		v.readExpired = s.size == 1
	case writeDeadline:
		v.writeExpired = s.size == 1
	case linger:
		v.abortive = s.size == 0
	case closeRead:
		v.readShut = true
	case closeWrite:
		v.writeShut = true
	case closeBoth:
		v.closed, peer.reset = true, v.abortive || v.unread > 0
	}
}

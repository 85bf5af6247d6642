package negotiate

import (
	"sync/atomic"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/stream"
)

// Stats counts a whole process's connections, dialed and accepted together.
type Stats struct {
	Connections                   map[link.Transport]int64 // made so far
	Fallbacks                     map[string]int64         // those on TCP or Unix, by reason, as "plain_peer"
	Dropped                       int64                    // outcomes with Dropped set, which are in no other count
	Open, BytesRead, BytesWritten map[link.Transport]int64 // these leave out TCP
	BufferBytes                   int64                    // memory that it holds for unread bytes
	LockedBytes                   int64                    // memory that it has registered with devices
}

var counts struct {
	made      [link.Transports]atomic.Int64
	fallbacks [reason.Kinds]atomic.Int64
	dropped   atomic.Int64
}

func count(o Outcome) {
	if o.Dropped {
		counts.dropped.Add(1)
		return
	}
	counts.made[o.Transport].Add(1)
	if o.Reason != nil {
		kind, _ := reason.Explain(o.Reason)
		counts.fallbacks[kind].Add(1)
	}
}

// Snapshot is l5net.Snapshot.
func Snapshot() Stats {
	type byTransport = map[link.Transport]int64
	s := Stats{
		Connections: byTransport{}, Fallbacks: map[string]int64{}, Dropped: counts.dropped.Load(),
		Open: byTransport{}, BytesRead: byTransport{}, BytesWritten: byTransport{},
	}
	s.BufferBytes, s.LockedBytes = budget.Memory()
	for i, tally := range stream.Tallies() {
		t := link.Transport(i)
		if s.Connections[t] = counts.made[t].Load(); t != link.TCP {
			s.Open[t], s.BytesRead[t], s.BytesWritten[t] = tally.Open, tally.Read, tally.Written
		}
	}
	for kind := range reason.Kinds {
		if n := counts.fallbacks[kind].Load(); n > 0 {
			s.Fallbacks[kind.Name()] = n
		}
	}
	return s
}

package negotiate

import (
	"net/netip"
	"sync"
	"time"
)

// A habit is how a host has treated knocks by RDMA.
type habit uint8

const (
	unknown   habit = iota
	answering       // it has RDMA, so an answer is sure to come
	rebuffing       // and it has just rejected a knock at this port
	mute            // it did not answer
	onceMute        // that was a while ago: ask again, but do not wait
)

var hosts = habits{of: map[netip.Addr]hostRecord{}}

type habits struct {
	mu sync.Mutex
	of map[netip.Addr]hostRecord
}

type hostRecord struct {
	habit habit
	at    time.Time
	port  uint16 // of the rebuff
}

func (h *habits) habit(target netip.AddrPort) habit {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.of[target.Addr()]
	switch age := time.Since(r.at); {
	case r.habit == mute && age > silenceMemory:
		return onceMute
	case r.habit == rebuffing && (age > rebuffMemory || r.port != target.Port()):
		return answering
	}
	return r.habit
}

func (h *habits) note(host netip.Addr, what habit) { h.put(host, hostRecord{habit: what}) }

func (h *habits) noteRebuff(target netip.AddrPort) {
	h.put(target.Addr(), hostRecord{habit: rebuffing, port: target.Port()})
}

func (h *habits) put(host netip.Addr, r hostRecord) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.of) >= maxHosts {
		for victim := range h.of {
			delete(h.of, victim)
			break
		}
	}
	r.at = time.Now()
	h.of[host] = r
}

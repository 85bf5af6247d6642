package negotiate

import (
	"maps"
	"sync"
	"time"
)

// holder is an address's doors in the hands of certain processes. A restarted
// server is a new one.
type holder struct {
	door string
	pids int32 // their sum
}

// silent remembers the doors that left a knock unanswered.
var silent = silence{since: map[holder]time.Time{}}

type silence struct {
	mu    sync.Mutex
	since map[holder]time.Time
}

func (s *silence) has(h holder) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, ok := s.since[h]
	return ok && time.Since(t) < silenceMemory
}

func (s *silence) add(h holder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.since, func(_ holder, t time.Time) bool { return time.Since(t) >= silenceMemory })
	s.since[h] = time.Now()
}

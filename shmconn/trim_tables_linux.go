package shmconn

import (
	"sync"

	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/mono"
)

// sweeper gives back the page tables that reading a burst took. The writer
// frees the pages, but cannot reach another process's tables. Its timer runs
// from a read beyond the first table until a period without one.
type sweeper struct {
	mu    sync.Mutex
	rx    *ring.Reader
	data  []byte // nil once closed
	timer *mono.Timer
}

func (s *sweeper) watch(rx *ring.Reader, data []byte) {
	s.rx, s.data = rx, data
	rx.Watch(memfd.TableStart(data), s.strayed)
}

func (s *sweeper) strayed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer == nil {
		s.timer = mono.AfterFunc(quietPeriod, s.endPeriod)
	} else {
		s.timer.Reset(quietPeriod)
	}
}

func (s *sweeper) endPeriod() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.data == nil:
	case s.rx.Strayed():
		s.timer.Reset(quietPeriod)
	default:
		memfd.DropTables(s.data)
	}
}

func (s *sweeper) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.data = nil; s.timer != nil {
		s.timer.Stop()
	}
}

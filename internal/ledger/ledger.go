package ledger

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/sys/mono"
)

const (
	// linger is how long an empty ledger is kept for the next entry.
	linger = time.Second

	// retryAfter keeps a process that can have no ledger from trying at each dial.
	retryAfter = time.Second
)

// own is this process's ledger. Its lock is innermost.
var own ledger

type ledger struct {
	mu     sync.Mutex
	file   *file    // nil while there is none
	header *header  // likewise
	used   uint32   // records, free or not, and the header
	free   []uint32 // their indices

	generation uint64 // the last that was given out
	listed     int    // open entries with a record,
	unlisted   uint32 // and without
	off        bool

	retryAt   time.Duration // mono.Now, like the next
	emptiedAt time.Duration
	expiring  bool // a timer will call expire
}

// Open gives e a blank record if one is to be had. It never fails.
func (e *Entry) Open() {
	l := &own
	l.mu.Lock()
	defer l.mu.Unlock()
	l.generation++
	*e = Entry{generation: l.generation}
	if e.index = l.take(); e.index == 0 {
		l.unlisted++
		l.writeHeader()
		return
	}
	l.listed++
	e.record = l.file.record(e.index)
	*e.record = record{}
}

// Close gives the record back. It does nothing for an entry that is nil, or not open.
func (e *Entry) Close() {
	if e == nil || e.generation == 0 {
		return
	}
	e.Hide()
	l := &own
	l.mu.Lock()
	startsTimer := false
	if e.record == nil {
		l.unlisted--
		l.writeHeader()
	} else {
		l.free = append(l.free, e.index)
		l.listed--
	}
	if l.file != nil && l.isEmpty() {
		startsTimer, l.expiring, l.emptiedAt = !l.expiring, true, mono.Now()
	}
	l.mu.Unlock()
	*e = Entry{}
	if startsTimer { // without the lock: in a bubble this waits for the cleanups, which may close entries
		mono.AfterFunc(linger, l.expire)
	}
}

// SetOff says whether the process has been told to upgrade nothing more.
func SetOff(off bool) {
	own.mu.Lock()
	defer own.mu.Unlock()
	own.off = off
	own.writeHeader()
}

// Sweep gives up at once a ledger that is only kept for the next entry.
func Sweep() {
	own.mu.Lock()
	defer own.mu.Unlock()
	if own.listed == 0 {
		own.drop()
	}
}

func (l *ledger) expire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expiring = false
	switch left := l.emptiedAt + linger - mono.Now(); {
	case !l.isEmpty() || l.file == nil:
	case left > 0:
		l.expiring = true
		mono.AfterFunc(left, l.expire)
	default:
		l.drop()
	}
}

// isEmpty is false while the header has unlisted entries to tell of.
func (l *ledger) isEmpty() bool { return l.listed == 0 && l.unlisted == 0 }

// take returns the index of a free record, or 0. Like the rest of this file, it needs l.mu.
func (l *ledger) take() (index uint32) {
	if last := len(l.free) - 1; last >= 0 {
		index, l.free = l.free[last], l.free[:last]
		return index
	}
	now := mono.Now()
	if now < l.retryAt {
		return 0
	}
	if l.file == nil && !l.create() || l.file.provide(l.used) != nil {
		l.retryAt = now + retryAfter
		return 0
	}
	l.used++
	l.writeHeader()
	return l.used - 1
}

// create makes a file in which the first record is sure to be had.
func (l *ledger) create() bool {
	f, err := createFile()
	if err != nil {
		return false
	}
	l.file, l.header, l.used = f, headerIn(f.record(0)), 1
	copy(l.header.magic[:], magic)
	l.writeHeader()
	atomic.StoreUint32(&l.header.version, version)
	return true
}

func (l *ledger) writeHeader() {
	if h := l.header; h != nil {
		h.off, h.records, h.unlisted = word(l.off), l.used, l.unlisted
	}
}

func (l *ledger) drop() {
	if l.file != nil {
		l.file.close()
	}
	l.file, l.header, l.free, l.retryAt = nil, nil, nil, 0
}

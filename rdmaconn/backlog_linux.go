package rdmaconn

import (
	"sync"

	"github.com/l5net/l5/internal/budget"
)

const (
	chunkMemory = 16 << 10
	chunkSize   = chunkMemory - 32 // with its fields, a chunk fills a size class
)

// A backlog is a queue of bytes whose memory follows its size.
type backlog struct {
	head, tail *chunk
	size       int
	memory     int64 // its part of budget.Buffers
}

type chunk struct {
	next     *chunk
	from, to int
	bytes    [chunkSize]byte
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func (b *backlog) write(p []byte) {
	b.size += len(p)
	for len(p) > 0 {
		if b.tail == nil || b.tail.to == chunkSize {
			b.grow()
		}
		n := copy(b.tail.bytes[b.tail.to:], p)
		b.tail.to += n
		p = p[n:]
	}
}

func (b *backlog) grow() {
	c, _ := chunks.Get().(*chunk)
	b.memory += chunkMemory
	budget.Buffers.Add(chunkMemory)
	if b.tail == nil {
		b.head = c
	} else {
		b.tail.next = c
	}
	b.tail = c
}

func (b *backlog) read(p []byte) (done int) {
	for done < len(p) && b.head != nil {
		c := b.head
		n := copy(p[done:], c.bytes[c.from:c.to])
		done += n
		if c.from += n; c.from == c.to {
			b.shrink()
		}
	}
	b.size -= done
	return done
}

func (b *backlog) shrink() {
	c := b.head
	if b.head = c.next; b.head == nil {
		b.tail = nil
	}
	b.memory -= chunkMemory
	budget.Release(chunkMemory)
	c.next, c.from, c.to = nil, 0, 0
	chunks.Put(c)
}

func (b *backlog) discard() {
	for b.head != nil {
		b.shrink()
	}
	b.size = 0
}

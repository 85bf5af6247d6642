package rdmaconn

import (
	"context"
	"errors"
	"sync"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
	"github.com/l5net/l5/internal/sys/mono"
)

// A stream moves bytes over the queue pair that an attempt connects. It
// implements link.Link.
type stream struct {
	manager *manager
	tag     rdma.Tag
	dialer  bool
	options rdma.Options // constant once the queue is built

	// freeing is held while the queue is freed, and in call, both without mu. The id
	// and the domain must outlive the queue, so whoever frees those waits here.
	freeing sync.Mutex

	// mu guards the rest, and the stream's attempt and queue too. They have one
	// lock because rdma_cm events, completions and device failures come on three
	// goroutines, and each can end the queue pair that the others are using.
	mu           sync.Mutex
	id           rdma.ID // nil once destroyed
	established  bool
	peerIsRecent bool // see wire.PipelinesSince
	inVerb       bool // call is using id

	queue  queue // nil until built, and once freed; the stream is down by then
	device rdma.Device
	shape  sizing.Shape
	store  *store
	mem    []byte
	block  buffer // the stream's own part of mem

	receives, sends []rdma.Work // to post at the next exchange
	recheckTimer    *mono.Timer

	tx    sender
	rx    receiver
	end   ending
	tally tally

	wake    func(link.Dir)
	wanted  [2]bool       // a call sleeps until wake
	awaited chan struct{} // set-up and Close sleep on it; nil if neither does
}

// A work id is a send's number, or else these bits and a receive buffer's index.
const (
	receiveBit = 1 << 63
	sharedBit  = 1 << 62
)

// complete takes in one completion. shared is its message, if it is a shared receive's.
func (s *stream) complete(done rdma.Completion, shared []byte) {
	switch {
	case done.Status == rdma.LengthError:
		s.corrupt(done.Status.String())
	case done.Status == rdma.Flushed && s.dialer && !s.established:
		// A reject flushes the queue before its event, which has the reason.
	case done.Status != rdma.Success:
		s.markDown(errors.New(done.Status.String()))
	case done.ID&sharedBit != 0:
		s.receive(sharedReceive, shared)
	case done.ID&receiveBit != 0:
		index := uint32(done.ID)
		s.receive(index, s.mem[s.receiveBuffer(index).offset:][:min(done.Length, s.shape.ReceiveSize)])
	default:
		// On siw, later sends can complete before a fence. None confirms it too soon: data
		// and ends get a new fence, and by the time a credit is signalled, the peer has
		// used an earlier one that followed the fence.
		s.tx.acked = max(s.tx.acked, done.ID)
		s.tally.completed(done.ID)
		s.showUnacked()
		s.returnBuffers(done.ID)
		s.cancelResetOnExit()
	}
}

// queueDue queues the work that needs no caller.
func (s *stream) queueDue() {
	if s.end.down == nil {
		s.spill()
		s.queuePushed()
		s.queueControl()
	}
}

// wakeWaiters wakes whoever sleeps on something that has now happened.
func (s *stream) wakeWaiters() {
	for d, wanted := range s.wanted {
		if wanted && s.ready(link.Dir(d)) {
			s.wanted[d] = false
			s.wake(link.Dir(d))
		}
	}
	select {
	case s.awaited <- struct{}{}:
	default:
	}
}

func (s *stream) ready(d link.Dir) bool {
	switch {
	case s.end.over():
		return true
	case d == link.Read:
		return s.rx.waiting() || s.end.finished
	case s.tx.confirming:
		return s.tx.confirmed()
	}
	return s.canWrite()
}

func (s *stream) Ready(d link.Dir) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ready(d) && !s.wanted[d] { // after Arm, a completion makes an event
		s.poll(pollSpinning)
	}
	return s.ready(d)
}

func (s *stream) Arm(d link.Dir) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted[d] = true; s.queue != nil {
		s.queue.arm()
	}
}

func (s *stream) Attach(wake func(link.Dir)) link.Profile {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake = wake
	return link.Profile{}
}

func (s *stream) Location() (device string, port int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.device.Name, int(s.device.Port)
}

// await waits until cond holds, the stream is down or ctx ends. The caller holds
// s.mu, which is released meanwhile. One goroutine at a time may await.
func (s *stream) await(ctx context.Context, cond func() bool) error {
	var changed chan struct{}
	mono.Outside(func() { changed = make(chan struct{}, 1) })
	s.exchange(true)
	s.awaited = changed
	defer func() { s.awaited = nil }()
	for !cond() {
		if s.end.down != nil {
			return s.end.down
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	return nil
}

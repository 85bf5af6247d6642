package rdmaconn

import (
	"encoding/binary"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
	"github.com/l5net/l5/internal/wire"
)

const (
	// batchSize is how many buffers are filled for each post. The device sends
	// one batch while the next is copied.
	batchSize = sizing.MaxSendBuffers / 2

	// Data leaves controlRoom places in the send queue for other messages.
	controlRoom = 8

	// signalEvery bounds a run of unsignalled sends, whose places in the queue
	// only a later completion frees.
	signalEvery = controlRoom / 2
)

// sender is the outgoing half of a stream. Sends are numbered from 1.
type sender struct {
	inline              int
	receiveSize, window uint32          // the peer's
	buffer              wire.BufferSize // from SetWriteBuffer

	granted, used uint32 // credits, modulo 2³²
	bytes         uint64 // of the stream, so far

	queued    uint64 // the last send's number
	signalled uint64 // the last that asked for a completion
	acked     uint64 // the last whose completion was polled
	lastData  uint64 // the signalled send that ends the data so far

	nextBuffer uint32                        // of the stream's own, which are used in turn
	lastSend   [sizing.MaxSendBuffers]uint64 // from each of them

	pushed []byte // what Push took and could not post; it goes before all else

	canSignalLoss bool // resetOnExit works, so FlagWhole may be sent
	awaitsProbe   bool // wired on the peer's word, so nothing is sent until its probe comes
	confirming    bool // a Write has only its acknowledgement left to wait for
	partial       bool // a Write has handed over some bytes, and has more

	probe, finish, close controlState
	abort                bool
}

// A controlState follows a message that is sent at most once.
type controlState uint8

const (
	notDue controlState = iota
	due
	sent
)

// setPeer takes in the peer's sizes.
func (t *sender) setPeer(g wire.Greeting) {
	t.window, t.granted, t.receiveSize = uint32(g.Window), uint32(g.Window), g.ReceiveSize
}

// confirmed reports whether the peer's device has acknowledged all the data.
func (t *sender) confirmed() bool { return t.acked >= t.lastData }

func (s *stream) room() uint64 { return uint64(s.shape.SendQueue) - (s.tx.queued - s.tx.acked) }

func (s *stream) canSend() bool {
	t := &s.tx
	return t.granted != t.used && s.end.down == nil && s.queue.hasSendBuffer() && s.room() > controlRoom && !t.awaitsProbe
}

func (s *stream) ownBufferFree() bool { return s.tx.lastSend[s.tx.nextBuffer] <= s.tx.acked }

// takeOwnBuffer is queue.takeSendBuffer for the buffers in the stream's block.
func (s *stream) takeOwnBuffer(want uint32) (buffer, uint32) {
	if !s.ownBufferFree() {
		return buffer{}, 0
	}
	t, index := &s.tx, s.tx.nextBuffer
	t.nextBuffer, t.lastSend[index] = (index+1)%s.shape.SendBuffers, t.queued+1
	return s.block.at(s.shape.SendAt(index)), min(want, s.shape.SendSize)
}

// canWrite reports whether new bytes can be posted.
func (s *stream) canWrite() bool { return len(s.tx.pushed) == 0 && s.canSend() }

func (s *stream) TryWrite(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ready(link.Write) {
		s.poll(pollOnce)
	}
	if s.end.over() {
		return s.writeAfterEnd(p)
	}
	begun := s.tx.partial
	s.tx.partial = true // as far as the completions that send polls can know
	n := s.send(p, s.tx.wholeFlag())
	return n, s.endWrite(n < len(p) && (begun || n > 0), n == len(p))
}

// endWrite ends a try, after which a Write has handed over some of its bytes, all
// of them, or neither. This is what makes a Write wait for the acknowledgement.
func (s *stream) endWrite(some, all bool) error {
	t := &s.tx
	t.partial, t.confirming = some, all && !t.confirmed()
	if s.cancelResetOnExit(); t.confirming {
		return link.ErrInFlight
	}
	return nil
}

// Room counts on no buffer from a shared queue's pool. Push keeps what lacks
// credits all the same: the rest of link.MinRoom in a small window, or an overshoot.
func (s *stream) Room() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.tx
	t.confirming = false // the caller may now wait for room
	if !s.end.over() && !s.canWrite() {
		return 0
	}
	return max(int(t.granted-t.used)*int(min(t.receiveSize, s.shape.SendSize)-wire.PacketHeaderSize), link.MinRoom)
}

func (s *stream) Push(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end.over() {
		return s.writeAfterEnd(p)
	}
	t := &s.tx
	t.partial = true // as in TryWrite
	if n := s.send(p, t.wholeFlag()); n < len(p) {
		t.pushed = append(t.pushed, p[n:]...)
		s.resetOnExit()
	}
	return len(p), s.endWrite(false, true)
}

func (t *sender) wholeFlag() uint8 {
	if t.canSignalLoss {
		return wire.FlagWhole
	}
	return 0
}

// send posts as much of p as credits and buffers allow.
func (s *stream) send(p []byte, lastFlags uint8) (n int) {
	for n < len(p) && s.canWrite() {
		queued := s.queueData(p[n:], lastFlags)
		if queued == 0 {
			break
		}
		n += queued
		s.exchange(false)
	}
	return n
}

// queueData queues one batch from the start of p, and returns how many bytes.
//
// The message with p's last byte gets lastFlags. So does the last before a wait,
// since the Write may time out there and the stream is then whole. Until that
// Write is over, the TCP socket says otherwise.
func (s *stream) queueData(p []byte, lastFlags uint8) (n int) {
	t := &s.tx
	var last buffer
	for i := 0; i < batchSize && n < len(p) && s.canSend(); i++ {
		b, size := s.queue.takeSendBuffer(uint32(min(uint64(wire.PacketHeaderSize+len(p)-n), uint64(t.receiveSize))), false)
		if size == 0 { // another link has just had the pool's last
			break
		}
		piece := copy(s.mem[b.offset+wire.PacketHeaderSize:b.offset+size], p[n:])
		n, last = n+piece, b
		t.used++
		t.bytes += uint64(piece)
		s.queueSend(wire.PacketData, 0, b, size)
	}
	if n == 0 {
		return 0
	}
	s.signal()
	t.lastData = t.queued
	waits := n < len(p) && !s.canSend()
	if waits {
		s.resetOnExit()
	}
	if waits || n == len(p) {
		s.putHeader(wire.PacketData, lastFlags, last)
	}
	return n
}

// queuePushed queues the next batch of what Push left.
func (s *stream) queuePushed() {
	if t := &s.tx; len(t.pushed) > 0 && !s.end.closed {
		if t.pushed = t.pushed[s.queueData(t.pushed, t.wholeFlag()):]; len(t.pushed) == 0 {
			t.pushed = nil
		}
	}
}

// controlBuffer returns the buffer for the next send, if it has no payload.
func (s *stream) controlBuffer() buffer { return s.block.at(s.shape.ControlAt(s.tx.queued)) }

func (s *stream) putHeader(kind wire.PacketKind, flags uint8, b buffer) {
	wire.Packet{Kind: kind, Flags: flags, WriteBuffer: s.tx.buffer, Granted: s.rx.granted}.Put(s.mem[b.offset:])
}

// queueSend queues the message in b. Every message carries the credits
// owed: their receives are posted first, in the same exchange.
func (s *stream) queueSend(kind wire.PacketKind, flags uint8, b buffer, size uint32) {
	s.putHeader(kind, flags, b)
	s.rx.advertised = s.rx.granted
	s.tx.queued++
	w := b.work(s.tx.queued, size)
	if int(size) <= s.tx.inline {
		w.Flags = rdma.SendInline
	}
	s.sends = append(s.sends, w)
}

// signal asks for a completion that says the peer's device has all that is queued.
func (s *stream) signal() {
	t := &s.tx
	if s.device.IWARP {
		t.queued++
		s.sends = append(s.sends, rdma.Work{ID: t.queued, Flags: rdma.SendFence})
	}
	s.sends[len(s.sends)-1].Flags |= rdma.SendSignalled
	t.signalled = t.queued
}

// queueControl queues the messages that are due and have room. A completion
// that makes room calls it again.
func (s *stream) queueControl() {
	t := &s.tx
	const needed = 2 // a message and a fence
	for s.room() >= needed && t.close != sent && !s.end.closed && !t.awaitsProbe {
		switch {
		case t.probe == due && s.queueProbe():
			t.probe = sent
		case t.finish == due && t.pushed == nil:
			t.finish = sent
			s.queueEnd(wire.PacketFinish, 0)
		case t.close == due && t.pushed == nil:
			t.close = sent
			var flags uint8
			if t.abort {
				flags = wire.FlagAbort
			}
			s.queueEnd(wire.PacketClose, flags)
		case s.rx.granted-s.rx.advertised >= s.shape.GrantStep() && !s.end.finished:
			s.queueSend(wire.PacketCredit, 0, s.controlBuffer(), wire.PacketHeaderSize)
			if t.queued-t.signalled >= signalEvery {
				s.signal()
			}
		default:
			return
		}
	}
}

func (s *stream) queueProbe() bool {
	b, size := s.queue.takeSendBuffer(min(wire.ProbeSize, s.tx.receiveSize), true)
	if size == 0 {
		return false
	}
	clear(s.mem[b.offset:][:size])
	s.queueSend(wire.PacketProbe, s.tx.wholeFlag(), b, size)
	s.signal()
	return true
}

func (s *stream) queueEnd(kind wire.PacketKind, flags uint8) {
	b := s.controlBuffer()
	binary.BigEndian.PutUint64(s.mem[b.offset+wire.PacketHeaderSize:], s.tx.bytes)
	s.queueSend(kind, flags, b, wire.EndSize)
	s.signal()
}

// flush posts whatever has become due.
func (s *stream) flush() {
	if s.queueDue(); len(s.sends) > 0 {
		s.exchange(false)
	}
}

package rdmaconn

import (
	"encoding/binary"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
	"github.com/l5net/l5/internal/wire"
)

const (
	// batchSize is the most buffers that are filled for one post.
	batchSize = 4

	// Data leaves controlRoom places in the send queue for other messages.
	controlRoom = 8

	// signalEvery bounds a run of unsignalled sends, whose places in the queue
	// only a later completion frees.
	signalEvery = controlRoom - 2

	// siw lends TCP the buffer of an unsignalled send of a page or more, and TCP may
	// still use it after a later completion.
	siwLends = 4096
)

// sender is the outgoing half of a stream. Sends are numbered from 1.
type sender struct {
	inline      int
	receiveSize uint32          // the peer's
	window      uint32          // the peer's, as far as its credits have shown
	buffer      wire.BufferSize // from SetWriteBuffer

	granted, used uint32 // credits, modulo 2³²
	bytes         uint64 // of the stream, so far

	queued    uint64 // the last send's number
	signalled uint64 // the last that asked for a completion
	acked     uint64 // the highest whose completion was polled
	lastData  uint64 // the send that ends the data so far
	unproven  bool   // no completion will say that it has arrived: see signalArrival

	ownSend  uint64           // the last from the stream's own buffer
	borrowed []borrowedBuffer // the oldest first

	open   message // is being filled, and has a credit waiting; see holdsOpen
	pushed []byte  // what Push took and could not post; it goes before all else

	canSignalLoss bool // resetOnExit works, so FlagWhole may be sent
	awaitsProbe   bool // wired on the peer's word, so nothing is sent until its probe comes
	confirming    bool // a Write has only its acknowledgement left to wait for
	partial       bool // a Write has handed over some bytes, and has more
	sharing       bool // the last Write was small, and pipelined

	probe, finish, close controlState
	abort                bool
}

// A message is data in a send buffer, behind room for its header.
type message struct {
	buffer
	length, size uint32
}

func newMessage(b buffer, size uint32) message { return message{b, wire.PacketHeaderSize, size} }

// A controlState follows a message that is sent at most once.
type controlState uint8

const (
	notDue controlState = iota
	due
	sent
)

// setPeer takes in the peer's greeting.
func (s *stream) setPeer(g wire.Greeting) {
	t := &s.tx
	t.window, t.granted, t.receiveSize = uint32(g.Window), uint32(g.Window), g.ReceiveSize
	s.peerIsRecent = g.Version >= wire.PipelinesSince
	s.options.Insists = s.options.Insists || g.Insists || !s.peerIsRecent // which could not say
}

// confirmed reports whether the peer's device has acknowledged all the data.
func (t *sender) confirmed() bool { return t.acked >= t.lastData && !t.unproven && t.open.size == 0 }

// delivered is confirmed, with what Push has left over.
func (t *sender) delivered() bool { return t.confirmed() && t.pushed == nil }

func (t *sender) credits() uint32 { return t.granted - t.used }

// holdsOpen reports whether a message that is not full should wait for more small writes.
// It does when so many credits are out that the peer will send some back, at the latest
// when its application has read what came before.
func (t *sender) holdsOpen() bool {
	return t.sharing && t.credits()+sizing.GrantStep(t.window) <= t.window && t.finish == notDue && t.close == notDue
}

func (s *stream) room() uint64 { return uint64(s.shape.SendQueue) - (s.tx.queued - s.tx.acked) }

func (s *stream) canSend() bool {
	t := &s.tx
	return t.credits() > 0 && s.end.down == nil && (t.open.size > 0 || s.hasSendBuffer()) && s.room() > controlRoom && !t.awaitsProbe
}

// canWrite reports whether new bytes can be posted.
func (s *stream) canWrite() bool { return len(s.tx.pushed) == 0 && s.canSend() }

func (t *sender) wholeFlag() uint8 {
	if t.canSignalLoss {
		return wire.FlagWhole
	}
	return 0
}

// send takes as much of p as credits and buffers allow.
func (s *stream) send(p []byte, lastFlags uint8) (n int) {
	for n < len(p) && s.canWrite() {
		queued := s.queueData(p[n:], lastFlags)
		if queued == 0 {
			break
		}
		if n += queued; n == len(p) {
			s.tx.partial = false
			s.queueControl() // a fence goes in the same post
		}
		if len(s.sends) > 0 {
			s.exchange(false)
		}
	}
	return n
}

// queueData queues one batch from the start of p, and returns how many bytes. A batch is
// no larger than what the device has to send meanwhile, so an idle one gets each piece as
// it is copied.
//
// The message with p's last byte gets lastFlags. So does the last before a wait,
// since the Write may time out there and the stream is then whole. Until that
// Write is over, the TCP socket says otherwise.
func (s *stream) queueData(p []byte, lastFlags uint8) (n int) {
	t := &s.tx
	var last buffer
	before, batch := t.queued, min(max(t.queued-t.acked, 1), batchSize)
	for t.queued-before < batch && n < len(p) && s.canSend() {
		m, holds := &t.open, t.holdsOpen()
		if m.size == 0 && holds {
			*m = s.takeBufferToHold()
			holds = m.size > 0
		}
		if m.size == 0 {
			want := uint32(min(uint64(wire.PacketHeaderSize+len(p)-n), uint64(t.receiveSize)))
			if *m = s.takeSendBuffer(want); m.size == 0 { // another link has just had the pool's last
				break
			}
		}
		piece := copy(s.mem[m.offset+m.length:m.offset+m.size], p[n:])
		n, m.length, t.bytes = n+piece, m.length+uint32(piece), t.bytes+uint64(piece)
		if !holds || m.length == m.size {
			last = m.buffer
			s.queueOpen(0)
		}
	}
	waits := n < len(p) && !s.canSend()
	if waits && n > 0 {
		s.resetOnExit()
	}
	if t.queued != before {
		if !s.sparesCompletion() {
			s.signal()
		}
		if waits || n == len(p) {
			s.putHeader(wire.PacketData, lastFlags, last)
		}
	}
	return n
}

// sparesCompletion reports whether the last send can stay unsignalled, which spares a
// wake-up for most of a run of small writes. Its buffer stays in use meanwhile, so that must
// be nobody else's, and signalArrival may need a credit.
func (s *stream) sparesCompletion() bool {
	t := &s.tx
	return t.sharing && s.end.busy && t.queued-t.signalled < signalEvery && s.private() && s.peerIsRecent && s.canSend()
}

// queueOpen queues the open message. The caller signals the last of a batch.
func (s *stream) queueOpen(flags uint8) {
	t := &s.tx
	t.used++
	s.tally.posted = t.bytes
	s.queueSend(wire.PacketData, flags, t.open.buffer, t.open.length)
	s.noteSent(t.open.buffer)
	if s.device.IWARP && t.open.length >= siwLends {
		s.signal()
	}
	t.open, t.lastData, t.unproven = message{}, t.queued, true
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

// signal asks for the last send's completion, which frees the earlier ones too. Except on
// iWARP, it also says that the peer's device has them.
func (s *stream) signal() {
	t := &s.tx
	s.sends[len(s.sends)-1].Flags |= rdma.SendSignalled
	t.signalled = t.queued
	s.tally.signalled(t.queued)
	if t.unproven && (!s.device.IWARP || s.sends[len(s.sends)-1].Flags&rdma.SendFence != 0) {
		t.lastData, t.unproven = t.queued, false
	}
}

// signalArrival asks for a completion that says the peer's device has all that is queued.
// Except on iWARP, a send must be waiting to be posted.
func (s *stream) signalArrival() {
	if t := &s.tx; s.device.IWARP {
		t.queued++
		s.sends = append(s.sends, rdma.Work{ID: t.queued, Flags: rdma.SendFence})
	}
	s.signal()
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
		case t.open.size > 0 && !t.holdsOpen():
			s.queueOpen(t.wholeFlag())
			s.signal()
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
		case t.unproven && !t.partial && !s.end.busy && t.open.size == 0:
			if !s.device.IWARP { // an RDMA WRITE of no bytes would need no credit, but is not portable
				t.used++
				s.queueSend(wire.PacketData, t.wholeFlag(), s.controlBuffer(), wire.PacketHeaderSize)
			}
			s.signalArrival()
		case s.rx.granted-s.rx.advertised >= s.rx.grantStep() && !s.end.finished:
			s.widenIfStreaming()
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
	b, ok := s.store.take(0)
	if !ok { // other members' probes have the pool's last, and nothing says when they return it
		s.recheckLater()
		return false
	}
	size, flags := min(wire.ProbeSize, s.tx.receiveSize), s.tx.wholeFlag()
	if s.options.Pipeline {
		flags |= wire.FlagPipelines
	}
	clear(s.mem[b.offset:][:size])
	s.queueSend(wire.PacketProbe, flags, b, size)
	s.noteSent(b)
	s.signalArrival()
	return true
}

func (s *stream) queueEnd(kind wire.PacketKind, flags uint8) {
	b := s.controlBuffer()
	binary.BigEndian.PutUint64(s.mem[b.offset+wire.PacketHeaderSize:], s.tx.bytes)
	s.queueSend(kind, flags, b, wire.EndSize)
	s.signalArrival()
}

// flush posts whatever has become due.
func (s *stream) flush() {
	if s.queueDue(); len(s.sends) > 0 {
		s.exchange(false)
	}
}

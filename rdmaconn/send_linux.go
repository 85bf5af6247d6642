package rdmaconn

import (
	"encoding/binary"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
	"github.com/l5net/l5/internal/wire"
)

const (
	// batchSlots is how many slots are filled for each post. The device sends
	// one batch while the next is copied.
	batchSlots = sizing.MaxSendBuffers / 2

	// Data leaves controlRoom places in the send queue for other messages.
	controlRoom = 8

	// signalEvery bounds a run of unsignalled sends, whose places in the queue
	// only a later completion frees.
	signalEvery = controlRoom / 2
)

// sender is the outgoing half of a conn. Sends are numbered from 1.
type sender struct {
	inline       int
	slot, window uint32 // the peer's

	granted, used uint32 // credits, modulo 2³²
	bytes         uint64 // of the stream, so far

	queued    uint64 // the last send's number
	signalled uint64 // the last that asked for a completion
	acked     uint64 // the last whose completion was polled
	lastData  uint64 // the signalled send that ends the data so far

	nextSlot uint32
	slotUser [sizing.MaxSendBuffers]uint64 // the send that last used each slot
	loans    fifo

	pushed []byte // what Push took and could not post; it goes before all else

	vouch      bool // a doubt can be signalled, so FlagWhole may be sent
	unproven   bool // only the peer's word says that its queue pair is at the other end
	confirming bool // a Write has only its acknowledgement left to wait for
	partial    bool // a Write has handed over some bytes, and has more

	probe, finish, close duty
	abort                bool
}

// A duty is a message that is sent at most once.
type duty uint8

const (
	notDue duty = iota
	due
	sent
)

func (t *sender) confirmed() bool { return t.acked >= t.lastData }

func (c *conn) room() uint64 { return uint64(c.shape.SendQueue) - (c.tx.queued - c.tx.acked) }

func (c *conn) canSend() bool {
	t := &c.tx
	return t.granted != t.used && c.slotFree() && c.room() > controlRoom && c.end.down == nil && !t.unproven
}

// canWrite reports whether new bytes can be posted.
func (c *conn) canWrite() bool { return len(c.tx.pushed) == 0 && c.canSend() }

func (c *conn) TryWrite(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ready(link.Write) {
		c.look()
	}
	if c.end.fault != nil || c.end.peerGone() {
		return c.writeAfterEnd(p)
	}
	begun := c.tx.partial
	c.tx.partial = true // as far as the completions that send polls can know
	n := c.send(p, c.tx.wholeFlag())
	return n, c.wrote(n < len(p) && (begun || n > 0), n == len(p))
}

// wrote ends a try, after which a Write has handed over some of its bytes, all
// of them, or neither.
func (c *conn) wrote(some, all bool) error {
	t := &c.tx
	t.partial, t.confirming = some, all && !t.confirmed()
	if c.reassure(); t.confirming {
		return link.ErrInFlight
	}
	return nil
}

// Room counts on no buffer from a hub's pool. Push keeps what lacks credits all
// the same: the rest of link.MinRoom in a small window, or an overshoot.
func (c *conn) Room() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &c.tx
	t.confirming = false // the caller may now wait for room
	if c.end.fault == nil && !c.end.peerGone() && !c.canWrite() {
		return 0
	}
	return max(int(t.granted-t.used)*int(min(t.slot, c.shape.SendSize)-wire.PacketHeaderSize), link.MinRoom)
}

func (c *conn) Push(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.end.fault != nil || c.end.peerGone() {
		return c.writeAfterEnd(p)
	}
	t := &c.tx
	t.partial = true // as in TryWrite
	if n := c.send(p, t.wholeFlag()); n < len(p) {
		t.pushed = append(t.pushed, p[n:]...)
		c.doubt()
	}
	return len(p), c.wrote(false, true)
}

func (t *sender) wholeFlag() uint8 {
	if t.vouch {
		return wire.FlagWhole
	}
	return 0
}

// send posts as much of p as credits and slots allow.
func (c *conn) send(p []byte, lastFlags uint8) (n int) {
	for n < len(p) && c.canWrite() {
		queued := c.queueData(p[n:], lastFlags)
		if queued == 0 {
			break
		}
		n += queued
		c.work(false)
	}
	return n
}

// queueData queues one batch from the start of p, and returns how many bytes.
//
// The message with p's last byte gets lastFlags. So does the last before a wait,
// since the Write may time out there and the stream is then whole. Until that
// Write is over, the TCP socket says otherwise.
func (c *conn) queueData(p []byte, lastFlags uint8) (n int) {
	t := &c.tx
	var last buffer
	for i := 0; i < batchSlots && n < len(p) && c.canSend(); i++ {
		b, size := c.takeSlot(uint32(min(uint64(wire.PacketHeaderSize+len(p)-n), uint64(t.slot))), false)
		if size == 0 { // another link has just had the pool's last
			break
		}
		piece := copy(c.mem[b.offset+wire.PacketHeaderSize:b.offset+size], p[n:])
		n, last = n+piece, b
		t.used++
		t.bytes += uint64(piece)
		c.queueSend(wire.PacketData, 0, b, size)
	}
	if n == 0 {
		return 0
	}
	c.signal()
	t.lastData = t.queued
	waits := n < len(p) && !c.canSend()
	if waits {
		c.doubt()
	}
	if waits || n == len(p) {
		wire.Packet{Kind: wire.PacketData, Flags: lastFlags, Granted: c.rx.granted}.Put(c.mem[last.offset:])
	}
	return n
}

// queuePushed queues the next batch of what Push left.
func (c *conn) queuePushed() {
	if t := &c.tx; len(t.pushed) > 0 && !c.end.closed {
		if t.pushed = t.pushed[c.queueData(t.pushed, t.wholeFlag()):]; len(t.pushed) == 0 {
			t.pushed = nil
		}
	}
}

// cell returns the buffer for the next send, if it has no payload.
func (c *conn) cell() buffer { return c.block.at(c.shape.ControlAt(c.tx.queued)) }

// queueSend queues the message in b. Every message carries the credits
// owed: their receives are posted first, in the same exchange.
func (c *conn) queueSend(kind wire.PacketKind, flags uint8, b buffer, size uint32) {
	wire.Packet{Kind: kind, Flags: flags, Granted: c.rx.granted}.Put(c.mem[b.offset:])
	c.rx.announced = c.rx.granted
	c.tx.queued++
	w := rdma.Work{ID: c.tx.queued, Offset: b.offset, Key: b.key, Length: size}
	if int(size) <= c.tx.inline {
		w.Flags = rdma.SendInline
	}
	c.sends = append(c.sends, w)
}

// signal asks for a completion that says the peer's device has all that is queued.
func (c *conn) signal() {
	t := &c.tx
	if c.device.IWARP {
		t.queued++
		c.sends = append(c.sends, rdma.Work{ID: t.queued, Flags: rdma.SendFence})
	}
	c.sends[len(c.sends)-1].Flags |= rdma.SendSignalled
	t.signalled = t.queued
}

// queueControl queues the messages that are due and have room. A completion
// that makes room calls it again.
func (c *conn) queueControl() {
	t := &c.tx
	const needed = 2 // a message and a fence
	for c.room() >= needed && t.close != sent && !c.end.closed && !t.unproven {
		switch {
		case t.probe == due && c.queueProbe():
			t.probe = sent
		case t.finish == due && t.pushed == nil:
			t.finish = sent
			c.queueEnd(wire.PacketFinish, 0)
		case t.close == due && t.pushed == nil:
			t.close = sent
			var flags uint8
			if t.abort {
				flags = wire.FlagAbort
			}
			c.queueEnd(wire.PacketClose, flags)
		case c.rx.granted-c.rx.announced >= c.shape.GrantStep() && !c.end.finished:
			c.queueSend(wire.PacketCredit, 0, c.cell(), wire.PacketHeaderSize)
			if t.queued-t.signalled >= signalEvery {
				c.signal()
			}
		default:
			return
		}
	}
}

func (c *conn) queueProbe() bool {
	b, size := c.takeSlot(min(wire.ProbeSize, c.tx.slot), true)
	if size == 0 {
		c.tendLater() // other links' probes have the pool's last
		return false
	}
	clear(c.mem[b.offset:][:size])
	c.queueSend(wire.PacketProbe, c.tx.wholeFlag(), b, size)
	c.signal()
	return true
}

func (c *conn) queueEnd(kind wire.PacketKind, flags uint8) {
	b := c.cell()
	binary.BigEndian.PutUint64(c.mem[b.offset+wire.PacketHeaderSize:], c.tx.bytes)
	c.queueSend(kind, flags, b, wire.EndSize)
	c.signal()
}

// flush posts whatever has become due.
func (c *conn) flush() {
	if c.maintain(); len(c.sends) > 0 {
		c.work(false)
	}
}

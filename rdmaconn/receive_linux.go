package rdmaconn

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
	"github.com/l5net/l5/internal/wire"
)

// backlogLimit, with the window, is what a peer can write ahead of Read.
const backlogLimit = 4 << 20

var errAfterClose = errors.New("the peer sent more after its close")

// noSlot stands for a shared receive, which the hub takes back at once.
const noSlot = ^uint32(0)

// receiver is the incoming half of a conn.
type receiver struct {
	// Credits, modulo 2³². granted counts receives posted or queued for data.
	granted, announced, used uint32

	bytes  uint64 // of the stream, so far
	whole  bool   // the last data or probe had FlagWhole
	blind  bool   // completions may have been lost, so whole proves nothing
	probed bool
	urgent bool // a receive that no credit accounts for waits to be posted

	backlog backlog // older than what the slots hold
	owed    uint32  // credits for messages that went straight to it
	held    [sizing.MaxWindow]heldSlot
	first   uint32 // in held
	count   uint32
}

// A heldSlot is a data message that has not been read to its end.
type heldSlot struct {
	slot   uint32
	unread []byte
}

func (r *receiver) waiting() bool { return r.count > 0 || r.backlog.size > 0 }

func (c *conn) queueReceive(slot uint32) {
	b := c.block.at(c.shape.ReceiveAt(slot))
	c.receives = append(c.receives, rdma.Work{ID: receiveBit | uint64(slot), Offset: b.offset, Key: b.key, Length: c.shape.ReceiveSize})
}

// receive takes in one message. The slot is ours until it is posted again, so
// its bytes cannot change meanwhile.
func (c *conn) receive(slot uint32, message []byte) {
	if c.end.fault != nil || c.end.peerGone() {
		c.fall(errAfterClose) // or it could use up shared receives for ever
		return
	}
	r, length := &c.rx, uint32(len(message))
	p, body, err := wire.ParsePacket(message)
	if err != nil {
		c.corrupt(err.Error())
		return
	}
	if t := &c.tx; p.Granted-t.used > t.window || p.Granted-t.used < t.granted-t.used {
		c.corrupt(fmt.Sprintf("it grants %d credits after %d, with %d used", p.Granted, t.granted, t.used))
		return
	}
	grants := p.Granted != c.tx.granted
	c.tx.granted = p.Granted
	if !c.dialer {
		c.stage = rdma.Established // a message can overtake the event
	}

	// A message that uses no credit must bring news, or a peer could keep us
	// busy with them, unseen by the application.
	switch {
	case p.Kind == wire.PacketData && len(body) > 0 && !c.end.finished:
		if r.used == r.announced {
			c.corrupt("it sent data without a credit")
			return
		}
		r.used++
		r.bytes += uint64(len(body))
		r.whole = p.Flags&wire.FlagWhole != 0
		if slot == noSlot {
			r.backlog.write(body)
			r.owed++
		} else {
			r.held[(r.first+r.count)%sizing.MaxWindow] = heldSlot{slot, body}
			r.count++
		}
		return
	case p.Kind == wire.PacketCredit && grants:
	case p.Kind == wire.PacketProbe && length == min(wire.ProbeSize, c.shape.ReceiveSize) && !r.probed:
		r.probed, c.tx.unproven, r.whole = true, false, p.Flags&wire.FlagWhole != 0
		c.tx.probe = max(c.tx.probe, due)
	case (p.Kind == wire.PacketFinish && !c.end.finished || p.Kind == wire.PacketClose) && length >= wire.EndSize:
		if total := binary.BigEndian.Uint64(body); total != r.bytes {
			c.corrupt(fmt.Sprintf("it ended a stream of %d bytes, of which %d arrived", total, r.bytes))
			return
		}
		c.end.note(p)
	default:
		c.corrupt(fmt.Sprintf("it sent a message of kind %d and %d bytes out of turn", p.Kind, length))
		return
	}
	if slot != noSlot {
		c.queueReceive(slot)
		r.urgent = true
	}
}

// releaseFirst gives the oldest held slot back to the device, and owes a credit.
func (c *conn) releaseFirst() {
	r := &c.rx
	c.queueReceive(r.held[r.first].slot)
	r.first, r.count = (r.first+1)%sizing.MaxWindow, r.count-1
	r.granted++
}

// spill empties the slots into the backlog when they hold so much that the
// peer could be left without credits.
func (c *conn) spill() {
	r := &c.rx
	if r.backlog.size < backlogLimit {
		r.granted, r.owed = r.granted+r.owed, 0
	}
	if r.count <= c.shape.Window-c.shape.GrantStep() {
		return
	}
	for r.count > 0 && r.backlog.size < backlogLimit {
		r.backlog.write(r.held[r.first].unread)
		c.releaseFirst()
	}
}

func (c *conn) TryRead(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.read(p)
}

func (c *conn) read(p []byte) (int, error) {
	r := &c.rx
	if !r.waiting() {
		c.look()
	}
	if !r.waiting() {
		return 0, c.end.readError()
	}
	n := r.backlog.read(p)
	for n < len(p) && r.count > 0 {
		held := &r.held[r.first]
		copied := copy(p[n:], held.unread)
		n += copied
		if held.unread = held.unread[copied:]; len(held.unread) == 0 {
			c.releaseFirst()
		}
	}
	c.flush()
	return n, nil
}

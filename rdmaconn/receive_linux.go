package rdmaconn

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/l5net/l5/internal/rdma/sizing"
	"github.com/l5net/l5/internal/wire"
)

var errAfterClose = errors.New("the peer sent more after its close")

// sharedReceive is the index of a receive buffer that its shared queue takes back at once.
const sharedReceive = ^uint32(0)

// receiver is the incoming half of a stream.
type receiver struct {
	// Credits, modulo 2³². granted counts receives posted or queued for data,
	// and advertised those that the peer has been told of.
	granted, advertised, used uint32

	// See widen.
	window        uint32
	borrowed      []buffer // the receives beyond the block's
	usedAtLook    uint32
	readSinceLook uint64

	bytes           uint64 // of the stream, so far
	whole           bool   // the last data or probe had FlagWhole
	completionsLost bool   // completions may have been lost, so whole proves nothing
	probed          bool
	afterBytes      bool // the last data had some, so empty data may follow
	urgent          bool // a receive that no credit accounts for waits to be posted

	buffer     int             // from SetReadBuffer, or 0
	peerBuffer wire.BufferSize // from the peer's SetWriteBuffer
	heldBack   bool            // by the budget, which will call Relieve

	backlog backlog       // older than what is held
	owed    uint32        // credits for messages that went straight to it
	held    []heldMessage // a ring with a place for each credit; nil with shared receives
	first   uint32        // in held
	count   uint32
}

// A heldMessage is a data message that has not been read to its end.
type heldMessage struct {
	index  uint32
	unread []byte
}

func (r *receiver) waiting() bool { return r.count > 0 || r.backlog.size > 0 }

func (s *stream) queueReceive(index uint32) {
	s.receives = append(s.receives, s.receiveBuffer(index).work(receiveBit|uint64(index), s.shape.ReceiveSize))
}

// receive takes in one message. The buffer is ours until it is posted again, so
// its bytes cannot change meanwhile.
func (s *stream) receive(index uint32, message []byte) {
	if s.end.over() {
		s.markDown(errAfterClose) // or it could use up shared receives for ever
		return
	}
	r, length := &s.rx, uint32(len(message))
	p, body, err := wire.ParsePacket(message)
	if err != nil {
		s.corrupt(err.Error())
		return
	}
	if t := &s.tx; p.Granted-t.used > wire.MaxWindow || p.Granted-t.used < t.credits() {
		s.corrupt(fmt.Sprintf("it grants %d credits after %d, with %d used", p.Granted, t.granted, t.used))
		return
	}
	grants := p.Granted != s.tx.granted
	s.tx.granted, r.peerBuffer = p.Granted, p.WriteBuffer
	s.tx.window = max(s.tx.window, s.tx.credits())
	s.established = s.established || !s.dialer // a message can overtake the event

	// A message that uses no credit must bring news, or a peer could keep us
	// busy with them, unseen by the application.
	switch {
	case p.Kind == wire.PacketData && (len(body) > 0 || r.afterBytes) && !s.end.finished:
		if r.used == r.advertised {
			s.corrupt("it sent data without a credit")
			return
		}
		r.used++
		r.bytes += uint64(len(body))
		r.whole, r.afterBytes = p.Flags&wire.FlagWhole != 0, len(body) > 0
		if len(body) == 0 { // it was sent only for its acknowledgement
			r.granted++
			break
		}
		s.tally.addUnread(len(body))
		if index == sharedReceive {
			r.backlog.write(body)
			r.owed++
		} else {
			r.held[(r.first+r.count)%uint32(len(r.held))] = heldMessage{index, body}
			r.count++
		}
		return
	case p.Kind == wire.PacketCredit && grants:
	case p.Kind == wire.PacketProbe && length == min(wire.ProbeSize, s.shape.ReceiveSize) && !r.probed:
		r.probed, s.tx.awaitsProbe, r.whole = true, false, p.Flags&wire.FlagWhole != 0
		s.tx.probe = max(s.tx.probe, due)
		if p.Flags&wire.FlagPipelines != 0 && s.private() {
			s.widen(sizing.PipelinedWindow) // it is all that the peer can write if this process stops
		}
	case (p.Kind == wire.PacketFinish && !s.end.finished || p.Kind == wire.PacketClose) && length >= wire.EndSize:
		if total := binary.BigEndian.Uint64(body); total != r.bytes {
			s.corrupt(fmt.Sprintf("it ended a stream of %d bytes, of which %d arrived", total, r.bytes))
			return
		}
		s.end.takeEnd(p)
	default:
		s.corrupt(fmt.Sprintf("it sent a message of kind %d and %d bytes out of turn", p.Kind, length))
		return
	}
	if index != sharedReceive {
		s.queueReceive(index)
		r.urgent = true
	}
}

// releaseFirst gives the oldest held buffer back to the device, and owes a credit.
func (s *stream) releaseFirst() {
	r := &s.rx
	s.queueReceive(r.held[r.first].index)
	r.first, r.count = (r.first+1)%uint32(len(r.held)), r.count-1
	r.granted++
}

// spill empties the held buffers into the backlog when they hold so much that the
// peer could be left without credits.
func (s *stream) spill() {
	r := &s.rx
	if r.owed > 0 && s.backlogHasRoom() {
		r.granted, r.owed = r.granted+r.owed, 0
	}
	if r.count <= r.window-r.grantStep() {
		return
	}
	for r.count > 0 && s.backlogHasRoom() {
		r.backlog.write(r.held[r.first].unread)
		s.releaseFirst()
	}
}

func (s *stream) TryRead(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.read(p, pollOnce)
}

func (s *stream) read(p []byte, mode pollMode) (int, error) {
	r := &s.rx
	if !r.waiting() {
		s.poll(mode)
	}
	if !r.waiting() {
		return 0, s.end.readError()
	}
	n := r.backlog.read(p)
	for n < len(p) && r.count > 0 {
		held := &r.held[r.first]
		copied := copy(p[n:], held.unread)
		n += copied
		if held.unread = held.unread[copied:]; len(held.unread) == 0 {
			s.releaseFirst()
		}
	}
	r.readSinceLook += uint64(n)
	s.tally.addUnread(-n)
	s.flush()
	return n, nil
}

package ss

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/ring"
)

// maxLedgers is for a program with several copies of the library.
const maxLedgers = 4

var errNoSource = errors.New("its transport does not say")

// addLedger adds the rows of the ledger that p has as fd.
func (s *surveyor) addLedger(p *process, o Owner, fd int) {
	file, err := s.memfds.open(p, fd, ledger.Name)
	if err != nil {
		// It may have been closed, and its number used again.
		if !isGone(err) && p.isLedger(fd) {
			s.noteOn(o, kindOf(err), "its ledger could not be opened: "+err.Error())
		}
		return
	}
	defer file.close()
	if first, seen := s.seen[file.inode]; seen {
		if first != o.PID {
			s.noteOn(o, Unreadable, fmt.Sprintf("its ledger is also open in process %d, which has its rows", first))
		}
		return
	}
	s.seen[file.inode] = o.PID

	user := p.user()
	allowed := &allowedReader{ReaderAt: file, limit: userAllowance - s.spent[user]}
	contents, err := ledger.Read(allowed)
	s.spent[user] += allowed.reached
	if errors.Is(err, ledger.ErrVersion) {
		s.noteOn(o, Version, err.Error()+": use the l5 of that program's release")
	} else if err != nil {
		s.noteOn(o, kindOf(err), err.Error())
	}
	if contents.Corrupt > 0 {
		s.noteOn(o, Corrupt, "its ledger has "+count(uint64(contents.Corrupt), "corrupt entry", "corrupt entries"))
	}
	if contents.Unlisted > 0 {
		s.noteOn(o, Unlisted, count(uint64(contents.Unlisted), "connection or listener", "connections or listeners")+
			" found no room in its ledger")
	}
	segments := segmentCache{memfds: s.memfds, process: p}
	defer segments.close()
	for i := range contents.Items {
		switch item := &contents.Items[i]; {
		case !s.filter.passesAddresses(item.Local, item.Remote):
		case item.Listens:
			s.Listeners = append(s.Listeners, Listener{o, item.Local, item.Off})
		default:
			c := newConnection(o, item)
			err := s.addQueues(c, item, &segments)
			// A process that has exited leaves its entries as they were.
			if !item.Current(file) || err != nil && !p.isLedger(fd) {
				continue
			}
			if s.Connections = append(s.Connections, c); err != nil {
				s.noteOn(o, kindOf(err), "the bytes waiting in a connection are unknown: "+err.Error())
			}
		}
	}
}

func newConnection(o Owner, item *ledger.Item) *Connection {
	known := func(a netip.AddrPort) *netip.AddrPort {
		if !a.IsValid() {
			return nil
		}
		return &a
	}
	c := &Connection{
		Owner: o, Transport: link.Transport(item.Transport).String(), Local: known(item.Local), Peer: known(item.Remote),
		Read: item.Read - min(item.Held, item.Read), Written: item.Written,
	}
	if item.Device != "" {
		c.Device, c.DevicePort = new(escape(item.Device)), new(item.DevicePort)
	}
	return c
}

// addQueues gives c those that it can find, and returns why it has not found both.
func (s *surveyor) addQueues(c *Connection, item *ledger.Item, segments *segmentCache) (err error) {
	switch item.Source {
	case ledger.Rings:
		c.RecvQueue, c.SendQueue, err = segments.queues(item.Path)
	case ledger.Socket:
		c.RecvQueue, c.SendQueue, err = s.sockets.queues(segments.process, item.FD)
	case ledger.Gauges:
		c.RecvQueue, c.SendQueue = new(item.Unread), new(item.Unacked)
	default:
		err = errNoSource
	}
	if c.RecvQueue != nil {
		*c.RecvQueue += item.Held
	}
	return err
}

func kindOf(err error) NoteKind {
	for _, corrupt := range [...]error{ledger.ErrCorrupt, ring.ErrIndex, peering.ErrNoSlot, errNotMemfd, errNotSocket} {
		if errors.Is(err, corrupt) {
			return Corrupt
		}
	}
	return Unreadable
}

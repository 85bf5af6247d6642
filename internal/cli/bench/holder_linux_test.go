package bench

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

type none = testenv.None

// A Holder is a process that has one end of many connections.
type Holder struct {
	transport Transport
	ln        net.Listener
	conns     []net.Conn
	buf       []byte
	written   atomic.Int64 // by pour
	stalled   int          // connections, by Stall
}

// A Batch is Size bytes on each of the connections From up to To.
type Batch struct{ From, To, Size int }

// Dials is a number of connections to make, one after another.
type Dials struct {
	Address string
	Count   int
	Keep    bool // or close each after a round trip
}

const burstSize = 3840 << 10 // nearly fills a ring

// unconfigured names l5net with its default settings, which let it fall back.
const unconfigured = "default"

// Prepare takes what belongs to no connection: a buffer, and the netpoller's
// descriptors, which the first timer opens.
func (h *Holder) Prepare(transport string, _ *none) error {
	if h.transport = Transports[transport]; transport == unconfigured {
		h.transport = configured(l5net.Config{})
	}
	h.buf = bytes.Repeat([]byte{1}, burstSize)
	time.AfterFunc(time.Hour, func() {}).Stop()
	return nil
}

func (h *Holder) Listen(_ none, address *string) (err error) {
	if h.ln, err = h.transport.Listen("127.0.0.1"); err == nil {
		*address = h.ln.Addr().String()
	}
	return err
}

// Accept is the other end of Dial.
func (h *Holder) Accept(d Dials, _ *none) error {
	return h.connect(d, h.ln.Accept, h.receive, h.send)
}

func (h *Holder) Dial(d Dials, _ *none) error {
	return h.connect(d, func() (net.Conn, error) { return h.transport.Dial(d.Address) }, h.send, h.receive)
}

func (h *Holder) connect(d Dials, open func() (net.Conn, error), first, second func(net.Conn, int) error) error {
	for range d.Count {
		c, err := open()
		if err != nil {
			return err
		}
		if err = errors.Join(first(c, 64), second(c, 64)); err != nil {
			return err
		}
		if d.Keep {
			h.conns = append(h.conns, c)
		} else if err = c.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (h *Holder) send(c net.Conn, size int) error {
	_, err := c.Write(h.buf[:size])
	return err
}

func (h *Holder) receive(c net.Conn, size int) error {
	_, err := io.ReadFull(c, h.buf[:size])
	return err
}

func (h *Holder) each(b Batch, do func(net.Conn, int) error) error {
	for _, c := range h.conns[b.From:b.To] {
		if err := do(c, b.Size); err != nil {
			return err
		}
	}
	return nil
}

func (h *Holder) Send(b Batch, _ *none) error    { return h.each(b, h.send) }
func (h *Holder) Receive(b Batch, _ *none) error { return h.each(b, h.receive) }

// Park leaves a Read pending on each connection, as a server would.
func (h *Holder) Park(none, *none) error {
	for _, c := range h.conns {
		go c.Read(make([]byte, 64)) //nolint:errcheck // it ends with the process
	}
	return nil
}

// A Census counts connections by the name of their transport.
type Census map[string]int

func (h *Holder) Count(_ none, census *Census) error {
	for _, c := range h.conns {
		(*census)[l5net.Inspect(c).Transport.String()]++
	}
	return nil
}

func (*Holder) BufferBytes(_ none, bytes *int64) error {
	*bytes = l5net.Snapshot().BufferBytes
	return nil
}

func (*Holder) Measure(_ none, h *testenv.Holdings) error { return h.Measure() }

func (*Holder) Usage(_ none, used *CPU) error {
	*used = usedCPU()
	return nil
}

package bench

import (
	"bytes"
	"errors"
	"io"
	"net"
	"time"

	"github.com/l5net/l5/internal/test/testenv"
)

type none = testenv.None

// A Holder is a process that has one end of many connections on shared memory.
type Holder struct {
	ln    net.Listener
	conns []net.Conn
	buf   []byte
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

// Prepare takes what belongs to no connection: a buffer, and the netpoller's
// descriptors, which the first timer opens.
func (h *Holder) Prepare(none, *none) error {
	h.buf = bytes.Repeat([]byte{1}, burstSize)
	time.AfterFunc(time.Hour, func() {}).Stop()
	return nil
}

func (h *Holder) Listen(_ none, address *string) (err error) {
	if h.ln, err = Transports["shm"].Listen("127.0.0.1"); err == nil {
		*address = h.ln.Addr().String()
	}
	return err
}

// Accept is the other end of Dial.
func (h *Holder) Accept(d Dials, _ *none) error {
	return h.connect(d, h.ln.Accept, h.receive, h.send)
}

func (h *Holder) Dial(d Dials, _ *none) error {
	return h.connect(d, func() (net.Conn, error) { return Transports["shm"].Dial(d.Address) }, h.send, h.receive)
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

func (*Holder) Measure(_ none, h *testenv.Holdings) error { return h.Measure() }

func (*Holder) Usage(_ none, used *CPU) error {
	*used = usedCPU()
	return nil
}

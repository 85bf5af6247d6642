package rdmaconn_test

import (
	"errors"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/strictdev"
	"github.com/l5net/l5/internal/testenv"
	"github.com/l5net/l5/internal/wire"
)

const (
	mockWindow   = 8
	mockReceives = rdma.MaxBatch
	mockOutgoing = mockReceives * wire.ProbeSize // where its one send buffer starts
)

// A mock is a declared dialer that a test plays by hand, on raw verbs.
type mock struct {
	t          *testing.T
	fabric     *strictdev.Fabric
	tcp        net.Conn
	rendezvous wire.Rendezvous
	manager    rdma.Manager
	id         rdma.ID
	queue      rdma.Queue
	peer       wire.Greeting
}

// newMock plays a dialer up to the offer.
func newMock(t *testing.T, fabric *strictdev.Fabric, ln net.Listener) *mock {
	m := &mock{t: t, fabric: fabric, tcp: testenv.Dial(t, net.Dial, ln.Addr().String())}
	m.say(wire.Hello{
		Source: setup.AddrPort(m.tcp.LocalAddr()), Target: setup.AddrPort(ln.Addr()), Transports: []byte{byte(link.RDMA)},
	}.Frame())
	offer, err := wire.ParseOffer(m.hear())
	require.NoError(t, err)
	m.rendezvous, err = wire.ParseRendezvous(offer.Params)
	require.NoError(t, err)
	m.manager, err = fabric.Open()
	require.NoError(t, err)
	t.Cleanup(m.manager.Close)
	return m
}

func (m *mock) say(f wire.Frame) { testenv.Say(m.t, m.tcp, string(f.Append(nil))) }

func (m *mock) hear() wire.Frame {
	var buf []byte
	for {
		f, missing, err := wire.Parse(buf)
		require.NoError(m.t, err)
		if missing == 0 {
			return f
		}
		buf = append(buf, make([]byte, missing)...)
		_, err = io.ReadFull(m.tcp, buf[len(buf)-missing:])
		require.NoError(m.t, err)
	}
}

func (m *mock) event() rdma.Event {
	for {
		if e, ok := m.manager.Next(); ok {
			m.manager.Ack()
			return e
		}
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(m.manager.FD()), Events: unix.POLLIN}}, int(testenv.Patience.Milliseconds()))
		require.True(m.t, n > 0 || errors.Is(err, unix.EINTR), "no event came")
	}
}

func (m *mock) greeting() wire.Greeting {
	return wire.Greeting{Version: wire.Version, Window: mockWindow, SlotSize: wire.ProbeSize, Secret: m.rendezvous.Secret}
}

// request connects a new queue with that private data, and returns the answer.
func (m *mock) request(data []byte) rdma.Event {
	t := m.t
	id, err := m.manager.NewID(1)
	require.NoError(t, err)
	t.Cleanup(id.Destroy)
	require.NoError(t, id.ResolveAddress(m.rendezvous.Endpoints[0].Address, 0))
	require.Equal(t, rdma.AddressResolved, m.event().Kind)
	require.NoError(t, id.ResolveRoute(0))
	require.Equal(t, rdma.RouteResolved, m.event().Kind)
	domain, err := id.OpenDomain()
	require.NoError(t, err)
	t.Cleanup(domain.Close)
	queue, err := id.NewQueue(domain, rdma.QueueConfig{Tag: 1, Sends: 1, Receives: mockReceives, Memory: mockOutgoing + 64<<10})
	require.NoError(t, err)
	t.Cleanup(queue.Destroy)
	var batch rdma.Batch
	for n := range uint32(mockReceives) {
		batch.Receives = append(batch.Receives, rdma.Work{Offset: n * wire.ProbeSize, Length: wire.ProbeSize})
	}
	_, err = queue.Exchange(batch, nil)
	require.NoError(t, err)
	require.NoError(t, id.Connect(data))
	m.id, m.queue = id, queue
	return m.event()
}

// commit plays the rest of an honest handshake, and returns the listener's end.
func (m *mock) commit(ln net.Listener) net.Conn {
	var err error
	m.peer, err = wire.ParseGreeting(m.request(m.greeting().Append(nil)).Data)
	require.NoError(m.t, err)
	m.say(wire.Bare(wire.KindSync))
	require.Equal(m.t, wire.KindSync, m.hear().Kind)
	m.send(packet(wire.PacketProbe, wire.FlagWhole, mockWindow, make([]byte, wire.ProbeSize-wire.PacketHeaderSize)))
	m.say(wire.Bare(wire.KindCommit))
	c := testenv.Accept(m.t, ln)
	onRDMA(m.t, c)
	return c
}

func packet(kind wire.PacketKind, flags uint8, granted uint32, body []byte) []byte {
	b := make([]byte, wire.PacketHeaderSize)
	wire.Packet{Kind: kind, Flags: flags, Granted: granted}.Put(b)
	return append(b, body...)
}

// send returns when the message has arrived or failed.
func (m *mock) send(message []byte) {
	copy(m.queue.Memory()[mockOutgoing:], message)
	work := rdma.Work{Offset: mockOutgoing, Length: uint32(len(message)), Flags: rdma.SendSignalled}
	_, err := m.queue.Exchange(rdma.Batch{Sends: []rdma.Work{work}}, nil)
	require.NoError(m.t, err)
	m.fabric.Settle()
	done := make([]rdma.Completion, rdma.MaxBatch)
	for n := len(done); n == len(done); {
		n, err = m.queue.Exchange(rdma.Batch{}, done)
		require.NoError(m.t, err)
	}
}

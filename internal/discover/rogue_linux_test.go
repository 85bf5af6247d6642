package discover_test

import (
	"encoding/binary"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

// A mock listener offers the same segment as a real one.
const (
	rogueSlots   = 4096
	rogueRing    = 6 << 20
	rogueTable   = 12<<20 + 64<<10
	rogueSegment = rogueTable + rogueSlots*2*rogueRing
)

// Where docs/protocol.md puts things in the table, and in a record.
const (
	announcedAt = 128
	inboxesAt   = 768
	inboxSize   = 768
	recordsAt   = 4 << 10
	recordSize  = 3 << 10
	controlsAt  = 256
)

// A rogue is a mock that has gone through an honest handshake, and holds the
// shared memory of a real connection. It implements ring.Supply and ring.Source.
type rogue struct {
	*mock
	victim  net.Conn
	file    int
	mem     []byte // the table
	out, in []byte // the start of each pool
	taken   int    // of out, which is used once from its first whole region on
	inbox   int    // the victim's
	tx      ring.Writer
	rx      ring.Reader
}

// newRogue takes over file. The mock writes the first ring or the second.
func newRogue(m *mock, victim net.Conn, file, writes int) *rogue {
	testenv.OnSHM(m.t, victim)
	m.t.Cleanup(func() { sock.CloseFD(file) })
	mapAt := func(offset int64, size int) []byte {
		mem, err := memfd.Map(file, offset, size)
		require.NoError(m.t, err)
		m.t.Cleanup(func() { memfd.Unmap(mem) })
		return mem
	}
	r := &rogue{mock: m, victim: victim, file: file, taken: 1 << 20, mem: mapAt(0, rogueTable), inbox: inboxesAt + (1-writes)*inboxSize}
	pool := func(i int) []byte { return mapAt(rogueTable+int64(i)*rogueSlots*rogueRing, rogueRing) }
	control := func(i int) *ring.Control { return ring.ControlAt(r.mem[recordsAt+controlsAt+i*ring.ControlSize:]) }
	r.out, r.in = pool(writes), pool(1-writes)
	r.tx, r.rx = ring.NewWriter(control(writes), r), ring.NewReader(control(1-writes), r)
	return r
}

func (r *rogue) Ring()                            { r.tryRing() }
func (*rogue) Plentiful() bool                    { return false }
func (*rogue) Put(c ring.Chunk, _ int) ring.Chunk { return c }
func (*rogue) Done(ring.Chunk, int, int)          {}

func (r *rogue) Take(int) (ring.Chunk, []byte) {
	if r.taken == len(r.out) {
		return ring.Home, nil
	}
	r.taken += ring.MaxChunk
	return ring.ChunkAt(int64(r.taken-ring.MaxChunk), ring.MaxChunk), r.out[r.taken-ring.MaxChunk : r.taken]
}

func (r *rogue) Open(c ring.Chunk, at, size int) []byte {
	if c.Offset() > int64(len(r.in)-c.Size()) {
		return nil
	}
	return r.in[c.Offset():][at : at+size]
}

// tryRing reports whether the victim's socket had room for a ring.
func (r *rogue) tryRing() (rung bool) {
	r.setBit(r.inbox+128, 0)
	r.onBell(func(fd int) { rung = sock.SendByte(fd) == 0 })
	return rung
}

// setBit sets the bit of one of the first 64 slots in the bitmap at offset.
func (r *rogue) setBit(offset, slot int) {
	r.store(offset+8, binary.NativeEndian.Uint64(r.mem[offset+8:])|1<<slot)
	r.store(offset, 1)
}

func (r *rogue) store(offset int, word uint64) { binary.NativeEndian.PutUint64(r.mem[offset:], word) }

func (r *rogue) onBell(f func(fd int)) {
	raw, err := r.side.SyscallConn()
	require.NoError(r.t, err)
	require.NoError(r.t, raw.Control(func(fd uintptr) { f(int(fd)) }))
}

// converse asserts that bytes still pass both ways.
func (r *rogue) converse() {
	r.t.Helper()
	_, err := r.tx.Write([]byte("a question"), rogueRing)
	require.NoError(r.t, err)
	testenv.Hear(r.t, r.victim, "a question")
	testenv.Say(r.t, r.victim, "an answer")
	got := make([]byte, 64)
	n, err := r.rx.Read(got)
	require.NoError(r.t, err)
	require.Equal(r.t, "an answer", string(got[:n]))
}

// commitAsDialer plays a dialer from its hello on.
func (s *server) commitAsDialer(m *mock, hello wire.Frame) *rogue {
	m.greet(hello)
	rights := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := m.side.ReadMsgUnix(make([]byte, wire.MaxSize), rights)
	require.NoError(s.t, err)
	messages, err := unix.ParseSocketControlMessage(rights[:n])
	require.NoError(s.t, err)
	require.Len(s.t, messages, 1)
	files, err := unix.ParseUnixRights(&messages[0])
	require.NoError(s.t, err)
	send(s.t, m.side, wire.Bare(wire.KindCommit))
	return newRogue(m, testenv.Accept(s.t, s), files[0], 0)
}

// pass sends f with descriptors.
func (m *mock) pass(f wire.Frame, files ...int) error {
	_, _, err := m.side.WriteMsgUnix(f.Append(nil), unix.UnixRights(files...), nil)
	return err
}

// commitAsListener plays a listener from its offer on.
func (m *mock) commitAsListener(call *testenv.Call, offer wire.Frame, surplus ...int) *rogue {
	file, err := memfd.Create(rogueSegment)
	require.NoError(m.t, err)
	require.NoError(m.t, m.pass(offer, append([]int{file}, surplus...)...))
	receive(m.t, m.side, wire.KindCommit)
	return newRogue(m, call.Conn(), file, 1)
}

// besideNeighbours runs test, and asserts that an earlier and a later connection
// to s are served on shared memory, and that nothing leaks.
func besideNeighbours(t *testing.T, test func(s *server)) {
	testenv.LeavesNothing(t)
	s := newServer(t)
	client, accepted := testenv.Dial(t, l5net.Dial, s.Addr().String()), testenv.Accept(t, s)
	testenv.OnSHM(t, client, accepted)
	test(s)
	testenv.Talk(t, client, accepted)
	s.healthy()
}

// asEachRogue runs test with the mock in each role.
func asEachRogue(t *testing.T, test func(t *testing.T, r *rogue, s *server)) {
	t.Run("mock dialer", func(t *testing.T) {
		besideNeighbours(t, func(s *server) {
			m, hello := s.claimed()
			test(t, s.commitAsDialer(m, hello.Frame()), s)
		})
	})
	t.Run("mock listener", func(t *testing.T) {
		besideNeighbours(t, func(s *server) {
			m, call := newMockServer(t).knocked(l5net.Dial)
			test(t, m.commitAsListener(call, m.claim().Frame()), s)
		})
	})
}

// untilError repeats a Read or a Write beside the test.
func untilError(call func([]byte) (int, error), size int) <-chan error {
	done := make(chan error, 1)
	go func() {
		var err error
		for buf := make([]byte, size); err == nil; {
			_, err = call(buf)
		}
		done <- err
	}()
	return done
}

package soak

import (
	"encoding/binary"
	"errors"
	"io"
	"log"
	"math"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

const endless = math.MaxInt64

// A victim has one connection, on which it sends and receives the pattern.
type victim struct {
	ln   net.Listener
	conn net.Conn
}

func (v *victim) Listen(_ none, address *string) (err error) {
	if v.ln, err = l5net.Listen("tcp", "127.0.0.1:0"); err == nil {
		*address = v.ln.Addr().String()
	}
	return err
}

// Connect dials address, or accepts if it is empty.
func (v *victim) Connect(address string, transport *l5net.Transport) (err error) {
	if address == "" {
		v.conn, err = v.ln.Accept()
	} else {
		v.conn, err = l5net.Dial("tcp", address)
	}
	if err == nil {
		*transport = l5net.Inspect(v.conn).Transport
	}
	return err
}

// Stream exits without Close after total bytes. It begins once a byte has come,
// so that the caller has its answer first.
func (v *victim) Stream(total int64, _ *none) error {
	go func() {
		var in, out pattern
		if err := in.receive(v.conn, 1); err != nil {
			log.Fatal(err)
		}
		go func() { log.Fatal(in.receive(v.conn, endless)) }()
		if err := out.send(&progressWriter{w: v.conn, file: os.NewFile(3, "progress")}, total); err != nil {
			log.Fatal(err)
		}
		syscall.Exit(0)
	}()
	return nil
}

// A progressWriter keeps the count of the bytes that Write accepted where it outlives
// the process.
type progressWriter struct {
	w        io.Writer
	file     *os.File
	accepted uint64
}

func (pw *progressWriter) Write(p []byte) (int, error) {
	n, err := pw.w.Write(p)
	pw.accepted += uint64(n)
	_, noteErr := pw.file.WriteAt(binary.BigEndian.AppendUint64(nil, pw.accepted), 0)
	return n, errors.Join(err, noteErr)
}

// A faultCase is traffic both ways between the test and a victim.
type faultCase struct {
	*testing.T
	victim       *testenv.Child
	conn         net.Conn
	progressFile *os.File
	in           pattern
	sent         chan error
}

func newFaultCase(t *testing.T, victimDials bool, total int64) *faultCase {
	file, err := os.Create(filepath.Join(t.TempDir(), "progress"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	require.NoError(t, file.Truncate(8))
	s := &faultCase{T: t, victim: testenv.StartChild(t, file), progressFile: file, sent: make(chan error, 1)}

	var call *testenv.Call
	var address string
	if victimDials {
		ln := testenv.Listen(t, l5net.Listen, "127.0.0.1:0")
		call, address = testenv.Go(t, ln.Accept), ln.Addr().String()
	} else {
		call = testenv.GoDial(t, l5net.Dial, testenv.Ask[string](s.victim, "Listen", none{}))
	}
	require.Equal(t, l5net.SHM, testenv.Ask[l5net.Transport](s.victim, "Connect", address))
	s.conn = call.Conn()
	testenv.OnSHM(t, s.conn)
	testenv.Ask[none](s.victim, "Stream", total)
	go func() { s.sent <- new(pattern).send(s.conn, endless) }()
	return s
}

func (s *faultCase) accepted() int64 {
	var count [8]byte
	_, err := s.progressFile.ReadAt(count[:], 0)
	require.NoError(s, err)
	return int64(binary.BigEndian.Uint64(count[:]))
}

// stop stops the victim. All that it wrote must come, and then silence.
func (s *faultCase) stop() {
	s.victim.Stop()
	require.NoError(s, s.in.receive(s.conn, s.accepted()))
	require.NoError(s, s.conn.SetReadDeadline(time.Now().Add(5*time.Millisecond)))
	require.ErrorIs(s, s.in.receive(s.conn, endless), os.ErrDeadlineExceeded)
	require.NoError(s, s.conn.SetReadDeadline(time.Now().Add(testenv.Patience)))
	require.Empty(s, s.sent, "a stop failed a Write")
}

// end asserts that the stream ends with all that Write accepted, and at most
// the one Write that was under way.
func (s *faultCase) end() {
	require.Equal(s, io.EOF, s.in.receive(s.conn, endless))
	require.GreaterOrEqual(s, s.in.done, s.accepted())
	require.LessOrEqual(s, s.in.done, s.accepted()+maxPiece)
	err := testenv.Await(s.T, s.sent)
	require.True(s, peerIsGone(err), "Write gave %v", err)
}

func TestFaultsInMidStream(t *testing.T) {
	const rounds = 6
	r := random(t)
	for _, c := range []struct {
		name  string
		exits bool
		fault func(s *faultCase)
	}{
		{"Killed", false, func(s *faultCase) { s.victim.Kill() }},
		{"KilledUnderARead", false, func(s *faultCase) { go s.victim.Kill() }},
		{"StoppedAndKilled", false, func(s *faultCase) { s.stop(); go s.victim.Kill() }},
		{"StoppedAndContinued", false, func(s *faultCase) {
			s.stop()
			s.victim.Continue()
			require.NoError(s, s.in.receive(s.conn, s.in.done+5<<20))
			s.victim.Kill()
		}},
		{"Exits", true, func(*faultCase) {}},
	} {
		for round := range rounds {
			at, total := 1+r.Int64N(16<<20>>r.IntN(12)), int64(endless)
			if c.exits {
				total = at + r.Int64N(4<<20)
			}
			t.Run(c.name, func(t *testing.T) {
				s := newFaultCase(t, round%2 == 0, total)
				require.NoError(t, s.in.receive(s.conn, at))
				c.fault(s)
				s.end()
				require.True(t, !c.exits || s.in.done == total, "%d of %d bytes came", s.in.done, total)
			})
		}
	}
}

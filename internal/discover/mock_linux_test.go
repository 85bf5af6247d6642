package discover_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

// A mock is one end of a handshake, which a test plays by hand.
type mock struct {
	t    *testing.T
	side *net.UnixConn
	tcp  net.Conn
}

func encode(f wire.Frame) string { return string(f.Append(nil)) }

func send(t *testing.T, c net.Conn, f wire.Frame) {
	t.Helper()
	testenv.Say(t, c, encode(f))
}

func receive(t *testing.T, c net.Conn, want wire.Kind) wire.Frame {
	t.Helper()
	var buf []byte
	for {
		f, missing, err := wire.Parse(buf)
		require.NoError(t, err)
		if missing == 0 {
			require.Equal(t, want, f.Kind, "%q", f.Body)
			return f
		}
		buf = append(buf, make([]byte, missing)...)
		_, err = io.ReadFull(c, buf[len(buf)-missing:])
		require.NoError(t, err)
	}
}

// expectReason asserts that a decline or a refusal with that reason comes next.
func (m *mock) expectReason(k wire.Kind, why error) {
	m.t.Helper()
	got, err := wire.ParseReason(receive(m.t, m.side, k), k)
	require.NoError(m.t, err)
	require.ErrorIs(m.t, reason.Kind(got.Kind), why, got.Detail)
}

func (m *mock) wasReset() {
	m.t.Helper()
	_, err := m.tcp.Read(make([]byte, 1))
	require.ErrorIs(m.t, err, syscall.ECONNRESET)
}

// withFuture adds what a later release might: a field that this one lacks.
func withFuture(f wire.Frame) wire.Frame {
	f.Body = append([]byte{200, 3, 'n', 'e', 'w'}, f.Body...)
	return f
}

// spoil sends each bad form of the message that play has made due, and ends the
// stream. check gets a phrase that the reason must hold.
func spoil(t *testing.T, play func(t *testing.T) (c net.Conn, due wire.Frame, check func(phrase string))) {
	for name, form := range map[string]struct {
		bytes  func(wire.Frame) string
		phrase string
	}{
		"garbage":    {func(wire.Frame) string { return wire.Magic[:4] + "GET / HTTP/1.1\r\n" }, "does not start"},
		"cut header": {func(f wire.Frame) string { return encode(f)[:wire.HeaderSize-1] }, "unexpected EOF"},
		"cut body":   {func(f wire.Frame) string { return encode(withFuture(f))[:wire.HeaderSize+2] }, "unexpected EOF"},
		"oversized":  {func(f wire.Frame) string { f.Body = make([]byte, wire.MaxSize); return encode(f) }, "the limit is"},
		"wrong kind": {func(f wire.Frame) string { f.Kind = 99; return encode(f) }, "kind 99"},
	} {
		t.Run(name, func(t *testing.T) {
			c, due, check := play(t)
			testenv.Say(t, c, form.bytes(due))
			_ = c.(interface{ CloseWrite() error }).CloseWrite() // it may be reset already
			check(form.phrase)
		})
	}
}

// A server is a real listener, for mock dialers.
type server struct {
	net.Listener
	t       *testing.T
	door    string
	reasons reasonLog
}

// reasonLog shows the reasons of connections that never reach Accept.
type reasonLog chan string

func (reasonLog) Enabled(context.Context, slog.Level) bool { return true }
func (l reasonLog) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l reasonLog) WithGroup(string) slog.Handler          { return l }

func (l reasonLog) Handle(_ context.Context, r slog.Record) error {
	for attr := range r.Attrs {
		if attr.Key == "reason" && r.Message == "l5net: connection reset" {
			l <- attr.Value.String()
		}
	}
	return nil
}

func newServer(t *testing.T) *server {
	s := &server{t: t, reasons: make(reasonLog, 16)}
	lc := l5net.ListenConfig{Config: l5net.Config{Logger: slog.New(s.reasons)}}
	s.Listener = testenv.Listen(t, func(network, address string) (net.Listener, error) {
		return lc.Listen(t.Context(), network, address)
	}, "127.0.0.1:0")
	s.door = discover.DoorName(s)
	return s
}

// healthy asserts that the next connection is a new one, and upgrades.
func (s *server) healthy() {
	s.t.Helper()
	client, accepted := testenv.Dial(s.t, l5net.Dial, s.Addr().String()), testenv.Accept(s.t, s)
	testenv.OnSHM(s.t, client, accepted)
	testenv.Talk(s.t, client, accepted)
}

// reset asserts that m's connection alone has ended, for that reason.
func (s *server) reset(m *mock, reason error, phrase string) {
	s.t.Helper()
	logged := testenv.Await(s.t, s.reasons)
	require.Contains(s.t, logged, reason.Error())
	require.Contains(s.t, logged, phrase)
	m.wasReset()
	s.healthy()
}

// plain asserts that m's connection works as TCP, for that reason.
func (s *server) plain(m *mock, reason error) {
	s.t.Helper()
	accepted := testenv.Accept(s.t, s)
	testenv.OnTCP(s.t, reason, accepted)
	testenv.Talk(s.t, accepted, m.tcp)
}

// call connects to the door, and says nothing.
func (s *server) call() *mock {
	side := testenv.Go(s.t, func() (net.Conn, error) { return net.Dial("unix", s.door) }).Conn()
	return &mock{t: s.t, side: side.(*net.UnixConn)}
}

// connect makes m's TCP connection, after writing what knock returns to the door.
func (s *server) connect(m *mock, knock func(wire.Frame) string) {
	m.tcp = testenv.Go(s.t, func() (net.Conn, error) { return s.knockAndDial(m, knock) }).Conn()
}

func (s *server) knockAndDial(m *mock, knock func(wire.Frame) string) (net.Conn, error) {
	d := net.Dialer{Control: func(_, _ string, socket syscall.RawConn) error {
		source, err := sock.Bind(socket, netip.MustParseAddrPort("127.0.0.1:0"))
		_, sendErr := io.WriteString(m.side, knock(wire.Knock{Source: source, Target: wire.AddrPort(s.Addr())}.Frame()))
		return errors.Join(err, sendErr)
	}}
	return d.Dial("tcp", s.Addr().String())
}

// claimed plays a dialer up to the claim, and returns the hello that fits it.
func (s *server) claimed() (*mock, wire.Hello) {
	m := s.call()
	s.connect(m, encode)
	return m, s.awaitClaim(m)
}

func (s *server) awaitClaim(m *mock) wire.Hello {
	claim, err := wire.ParseClaim(receive(s.t, m.side, wire.KindClaim))
	require.NoError(s.t, err)
	return wire.Hello{
		Source: wire.AddrPort(m.tcp.LocalAddr()), Target: wire.AddrPort(m.tcp.RemoteAddr()),
		Proof: wire.Secret{1}, Transports: []byte{byte(link.SHM)}, Token: claim.Token, Door: s.door,
	}
}

func (m *mock) greet(hello wire.Frame) {
	send(m.t, m.side, wire.Bare(wire.KindGo))
	send(m.t, m.tcp, hello)
}

// offered plays a dialer up to the offer.
func (s *server) offered() *mock {
	m, hello := s.claimed()
	m.greet(hello.Frame())
	receive(s.t, m.side, wire.KindOffer)
	return m
}

// A mockServer is a plain listener with a door that a test plays by hand.
type mockServer struct {
	net.Listener
	t    *testing.T
	door net.Listener
}

func newMockServer(t *testing.T) *mockServer {
	s := &mockServer{t: t, Listener: testenv.Listen(t, net.Listen, "127.0.0.1:0")}
	name := discover.DoorName(s)
	s.door = testenv.Listen(t, func(_, address string) (net.Listener, error) { return net.Listen("unix", address) }, name)
	t.Cleanup(func() { discover.ForgetSilence(name) })
	return s
}

// knocked starts a real dial, and plays the listener up to the knock.
func (s *mockServer) knocked(dial testenv.DialFunc) (*mock, *testenv.Call) {
	call := testenv.GoDial(s.t, dial, s.Addr().String())
	m := &mock{t: s.t, side: testenv.Accept(s.t, s.door).(*net.UnixConn), tcp: testenv.Accept(s.t, s)}
	knock, err := wire.ParseKnock(receive(s.t, m.side, wire.KindKnock))
	require.NoError(s.t, err)
	require.Equal(s.t, wire.Knock{Source: wire.AddrPort(m.tcp.RemoteAddr()), Target: wire.AddrPort(s.Addr())}, knock)
	return m, call
}

// claim plays the listener up to the hello, and returns the offer that fits it.
func (m *mock) claim() wire.Offer {
	send(m.t, m.side, withFuture(wire.Claim{Token: wire.Secret{2}}.Frame()))
	receive(m.t, m.side, wire.KindGo)
	hello, err := wire.ParseHello(receive(m.t, m.tcp, wire.KindHello))
	require.NoError(m.t, err)
	require.Equal(m.t, wire.Secret{2}, hello.Token)
	require.Equal(m.t, m.side.LocalAddr().String(), hello.Door)
	return wire.Offer{Proof: hello.Proof, Transport: byte(link.SHM), Params: wire.Segment{RingSize: rogueRing, Slots: rogueSlots}.Append(nil)}
}

// fellBack asserts that the dial has returned the TCP connection of peer, with
// that reason and no stray byte.
func fellBack(t *testing.T, call *testenv.Call, peer net.Conn, reason error, phrase string) {
	t.Helper()
	client := call.Conn()
	testenv.OnTCP(t, reason, client)
	require.ErrorContains(t, l5net.Inspect(client).Reason, phrase)
	testenv.Talk(t, client, peer)
}

// redialed asserts that the dial has reset m's connection and made a plain one.
func (s *mockServer) redialed(m *mock, call *testenv.Call, reason error, phrase string) {
	s.t.Helper()
	m.wasReset()
	fellBack(s.t, call, testenv.Accept(s.t, s), reason, phrase)
}

// eventually is for the few changes that give no event to wait on.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	require.Eventually(t, done, testenv.Patience, time.Millisecond, what)
}

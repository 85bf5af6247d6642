package l5net_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/netutil"

	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func wrap(t *testing.T, inner net.Listener) net.Listener {
	ln := l5net.Wrap(inner)
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

// inherit returns a second listener on ln's socket, as a new process gets it.
func inherit(t *testing.T, ln net.Listener) net.Listener {
	file, err := ln.(interface{ File() (*os.File, error) }).File()
	require.NoError(t, err)
	defer file.Close()
	inherited, err := net.FileListener(file)
	require.NoError(t, err)
	return inherited
}

// dialDuringAccept is for listeners that answer a knock only while Accept waits.
func dialDuringAccept(t *testing.T, ln net.Listener) (client, server net.Conn) {
	accept := testenv.Go(t, ln.Accept)
	return testenv.Dial(t, l5net.Dial, ln.Addr().String()), accept.Conn()
}

func TestWrapBare(t *testing.T) {
	inner := testenv.Listen(t, net.Listen, anyPort)
	ln := wrap(t, inner)
	require.Same(t, ln, l5net.Wrap(ln))
	upgrades(t, l5net.Dial, ln)

	require.NoError(t, ln.Close())
	require.ErrorIs(t, testenv.Go(t, inner.Accept).Err(), net.ErrClosed)
}

func TestWrapInherited(t *testing.T) {
	first := testenv.Listen(t, net.Listen, ":0")
	ln := wrap(t, inherit(t, first))
	require.NoError(t, first.Close())
	upgrades(t, l5net.Dial, ln)
}

func TestWrapKeepsALimit(t *testing.T) {
	ln := wrap(t, netutil.LimitListener(testenv.Listen(t, net.Listen, testenv.FreshAddress()), 1))
	client, server := dialDuringAccept(t, ln)
	testenv.OnSHM(t, client, server)
	testenv.Talk(t, client, server)

	// The limit holds the next connection back, so nobody claims it.
	late := testenv.Dial(t, l5net.Dial, ln.Addr().String())
	testenv.OnTCP(t, l5net.ErrNoAnswer, late)

	require.NoError(t, server.Close()) // which frees the slot
	server = testenv.Accept(t, ln)
	require.Equal(t, l5net.TCP, l5net.Inspect(server).Transport)
	require.ErrorIs(t, l5net.Inspect(server).Reason, l5net.ErrNoAnswer)
	testenv.Talk(t, late, server)
}

func tlsConfigs(t *testing.T) (client, server *tls.Config) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"server"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	client = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "server"}
	client.RootCAs.AddCert(cert)
	return client, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
}

func talkTLS(t *testing.T, client *tls.Conn, server net.Conn) {
	done := make(chan error, 1)
	go func() { done <- client.Handshake() }()
	require.NoError(t, server.(*tls.Conn).Handshake())
	require.NoError(t, testenv.Await(t, done))
	testenv.Talk(t, client, server)
}

func TestWrapNeverStripsTLS(t *testing.T) {
	clientConfig, serverConfig := tlsConfigs(t)
	raw, server := dialDuringAccept(t, wrap(t, tls.NewListener(testenv.Listen(t, net.Listen, anyPort), serverConfig)))
	client := tls.Client(raw, clientConfig)
	talkTLS(t, client, server)
	for _, c := range []net.Conn{client, server} {
		require.Equal(t, l5net.TCP, l5net.Inspect(c).Transport)
		require.ErrorIs(t, l5net.Inspect(c).Reason, l5net.ErrUnsupported)
	}
}

func TestTLSOverSharedMemory(t *testing.T) {
	clientConfig, serverConfig := tlsConfigs(t)
	raw, server := dialDuringAccept(t, tls.NewListener(testenv.Listen(t, l5net.Listen, anyPort), serverConfig))
	client := tls.Client(raw, clientConfig)
	talkTLS(t, client, server)
	testenv.OnSHM(t, client, server)
}

func TestAResetOnAUnixSocketPassesAWrapper(t *testing.T) {
	t.Setenv("L5NET_TRANSPORTS", "unix")
	client, server := dialDuringAccept(t, wrap(t, netutil.LimitListener(testenv.Listen(t, net.Listen, anyPort), 1)))
	require.Equal(t, l5net.Unix, l5net.Inspect(server).Transport)
	stream.Reset(client)
	_, err := server.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
}

func TestAListenerWrappedTwiceReportsTheTrueTransport(t *testing.T) {
	ln := wrap(t, struct{ net.Listener }{testenv.Listen(t, l5net.Listen, anyPort)})
	client, server := testenv.Dial(t, l5net.Dial, ln.Addr().String()), testenv.Accept(t, ln)
	require.Equal(t, l5net.SHM, l5net.Inspect(client).Transport)
	require.Equal(t, l5net.SHM, l5net.Inspect(server).Transport)
	testenv.Talk(t, client, server)
}

// lateListener's one connection comes only after its listener has closed.
type lateListener struct {
	net.Listener
	accepting, release chan struct{}
	conn               net.Conn
}

func (l lateListener) Accept() (net.Conn, error) {
	close(l.accepting)
	<-l.release
	return l.conn, nil
}

type closeHook struct {
	net.Conn
	onClose func()
}

func (c closeHook) Close() error {
	c.onClose()
	return c.Conn.Close()
}

func TestAWrappersCloseMayCloseTheListener(t *testing.T) {
	var ln net.Listener
	closed := make(chan error, 1)
	late, _ := net.Pipe()
	inner := lateListener{
		Listener: testenv.Listen(t, net.Listen, anyPort), accepting: make(chan struct{}), release: make(chan struct{}),
		conn: closeHook{late, func() { closed <- ln.Close() }},
	}
	ln = l5net.Wrap(inner)
	accept := testenv.Go(t, ln.Accept)
	testenv.Await(t, inner.accepting)
	require.NoError(t, ln.Close())
	require.ErrorIs(t, accept.Err(), net.ErrClosed)
	close(inner.release)
	require.ErrorIs(t, testenv.Await(t, closed), net.ErrClosed)
}

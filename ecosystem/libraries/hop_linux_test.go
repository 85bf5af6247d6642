package libraries_test

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// A record notes connections without wrapping them, so that a library sees
// the methods that it would in a program.
type record struct {
	mu    sync.Mutex
	conns []net.Conn
}

func (r *record) note(c net.Conn, err error) (net.Conn, error) {
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.conns = append(r.conns, c)
	}
	return c, err
}

func (r *record) all() []net.Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.conns)
}

func (r *record) dial(ctx context.Context, network, address string) (net.Conn, error) {
	return r.note(l5net.DialContext(ctx, network, address))
}

// A hop is a listener, and both ends of every connection to it.
type hop struct {
	net.Listener
	address          string
	dialed, accepted record
}

func newHop(t *testing.T) *hop {
	address := testenv.ReservePort(t).String()
	return &hop{Listener: testenv.Listen(t, l5net.Listen, address), address: address}
}

func (h *hop) Accept() (net.Conn, error) { return h.accepted.note(h.Listener.Accept()) }

// onSHM asserts that there have been n connections, upgraded at both ends.
func (h *hop) onSHM(t *testing.T, n int) {
	t.Helper()
	for _, conns := range [][]net.Conn{h.dialed.all(), h.accepted.all()} {
		require.Len(t, conns, n)
		testenv.OnSHM(t, conns...)
	}
}

// allOnSHM is onSHM for a client that may or may not reuse a connection.
func (h *hop) allOnSHM(t *testing.T) {
	t.Helper()
	for _, conns := range [][]net.Conn{h.dialed.all(), h.accepted.all()} {
		require.NotEmpty(t, conns)
		testenv.OnSHM(t, conns...)
	}
}

// serveHTTP serves on h until the test ends.
func (h *hop) serveHTTP(t *testing.T, handler http.Handler) {
	server := &http.Server{Handler: handler}
	var serving sync.WaitGroup
	serving.Go(func() { assert.ErrorIs(t, server.Serve(h), http.ErrServerClosed) })
	t.Cleanup(func() {
		_ = server.Close()
		serving.Wait()
	})
}

// httpClient returns a client whose connections h notes.
func (h *hop) httpClient(t *testing.T) *http.Client {
	client := &http.Client{Transport: &http.Transport{DialContext: h.dialed.dial}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// patiently returns a context that only a failing test outlasts.
func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	return ctx
}

// sizes ends with a message that passes the libraries' buffers and windows.
var sizes = []int{1, 4 << 10, 3 << 20}

func payload(size int) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
}

// same compares messages that are too long to print.
func same(t *testing.T, want, got []byte) {
	t.Helper()
	assert.True(t, slices.Equal(want, got), "sent %d bytes, and got %d that differ", len(want), len(got))
}

package bench

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
)

// serveHTTP answers GET /i with message i.
func serveHTTP(ln net.Listener, s Spec) error {
	payload := NewPayload(s.Size)
	server := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i, _ := strconv.ParseUint(strings.TrimPrefix(r.URL.Path, "/"), 10, 64)
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(payload.Message(i)) // the client notices
	})}
	defer server.Close()
	if err := server.Serve(ln); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func newHTTPTransport(dial func() (net.Conn, error)) *http.Transport {
	return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return dial() }}
}

// openHTTP makes a client with one keep-alive connection.
func openHTTP(dial func() (net.Conn, error), s Spec) (Client, error) {
	return newGetter(newHTTPTransport(dial), s)
}

// openHTTPClose makes a client with a new connection for each request.
func openHTTPClose(dial func() (net.Conn, error), s Spec) (Client, error) {
	t := newHTTPTransport(dial)
	t.DisableKeepAlives = true
	return newGetter(t, s)
}

// getter is an http.Client that makes one request at a time.
type getter struct {
	client   http.Client
	payload  Payload
	requests [windows]*http.Request
	body     []byte
}

func newGetter(t *http.Transport, s Spec) (Client, error) {
	g := &getter{payload: NewPayload(s.Size), body: make([]byte, s.Size+1)}
	g.client.Transport = t
	for i := range g.requests {
		var err error
		if g.requests[i], err = http.NewRequest(http.MethodGet, "http://bench/"+strconv.Itoa(i), nil); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *getter) Do(i uint64) error {
	resp, err := g.client.Do(g.requests[i%windows])
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New("the reply is " + resp.Status)
	}
	// The buffer is a byte too long, so that the read reaches the body's end.
	n, err := io.ReadFull(resp.Body, g.body)
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return g.payload.Check(i, g.body[:n])
}

func (*getter) Finish() error { return nil }

func (g *getter) Close() error {
	g.client.CloseIdleConnections()
	return nil
}

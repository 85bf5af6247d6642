package libraries_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/reuseport"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func startFastHTTP(t *testing.T, server *fasthttp.Server) (*hop, *fasthttp.HostClient) {
	h := newHop(t)
	served := make(chan error, 1)
	go func() { served <- server.Serve(h) }()
	client := &fasthttp.HostClient{
		Addr:         h.address,
		Dial:         func(address string) (net.Conn, error) { return h.dialed.dial(t.Context(), "tcp", address) },
		ReadTimeout:  testenv.Patience,
		WriteTimeout: testenv.Patience,
	}
	t.Cleanup(func() {
		client.CloseIdleConnections()
		require.NoError(t, server.Shutdown())
		require.NoError(t, testenv.Await(t, served))
	})
	return h, client
}

func TestFastHTTP(t *testing.T) {
	h, client := startFastHTTP(t, &fasthttp.Server{
		Handler: func(ctx *fasthttp.RequestCtx) { ctx.SetBody(ctx.PostBody()) },
		// These make it call the connection's setters, and look at its address.
		TCPKeepalive:       true,
		TCPKeepalivePeriod: time.Minute,
		MaxConnsPerIP:      1,
	})
	for _, size := range sizes {
		var request fasthttp.Request
		var response fasthttp.Response
		request.Header.SetMethod(fasthttp.MethodPost)
		request.SetRequestURI("http://" + h.address)
		request.SetBody(payload(size))
		require.NoError(t, client.Do(&request, &response))
		same(t, payload(size), response.Body())
	}
	h.onSHM(t, 1)
}

// On TCP this is sendfile, which must not reach the bootstrap socket.
func TestFastHTTPSendsAFile(t *testing.T) {
	dir, content := t.TempDir(), payload(3<<20)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "file"), content, 0o600))
	files := &fasthttp.FS{Root: dir, SkipCache: true}
	h, client := startFastHTTP(t, &fasthttp.Server{Handler: files.NewRequestHandler()})
	_, body, err := client.Get(nil, "http://"+h.address+"/file")
	require.NoError(t, err)
	same(t, content, body)
	h.onSHM(t, 1)
}

// Package reuseport sets TCP_DEFER_ACCEPT.
func TestFastHTTPOnReusePort(t *testing.T) {
	ln := l5net.Wrap(testenv.Listen(t, func(_, address string) (net.Listener, error) {
		return reuseport.Listen("tcp4", address)
	}, "127.0.0.1:0"))
	server := &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		ctx.SetBodyString(l5net.Inspect(ctx.Conn()).Transport.String())
		ctx.SetConnectionClose()
	}}
	served := make(chan error, 1)
	go func() { served <- server.Serve(ln) }()
	for transport, dial := range map[string]testenv.DialFunc{"shm": l5net.Dial, "tcp": net.Dial} {
		client := &fasthttp.HostClient{
			Addr: ln.Addr().String(), ReadTimeout: testenv.Patience,
			Dial: func(address string) (net.Conn, error) { return dial("tcp", address) },
		}
		for range 4 {
			_, body, err := client.Get(nil, "http://"+client.Addr)
			require.NoError(t, err)
			require.Equal(t, transport, string(body))
		}
	}
	require.NoError(t, server.Shutdown())
	require.NoError(t, testenv.Await(t, served))
}

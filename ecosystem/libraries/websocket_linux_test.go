package libraries_test

import (
	"net/http"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
)

// serveWebSocket echoes on one WebSocket, and then reports how that ended.
func serveWebSocket(t *testing.T, h *hop) <-chan error {
	ended := make(chan error, 1)
	h.serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ended <- echoWebSocket(w, r)
	}))
	return ended
}

func echoWebSocket(w http.ResponseWriter, r *http.Request) error {
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return err
	}
	defer ws.CloseNow() //nolint:errcheck // the peer has closed already
	ws.SetReadLimit(-1)
	for {
		kind, message, err := ws.Read(r.Context())
		if err == nil {
			err = ws.Write(r.Context(), kind, message)
		}
		if err != nil {
			return err
		}
	}
}

func chat(t *testing.T, h *hop, ended <-chan error) {
	t.Helper()
	ctx := patiently(t)
	ws, _, err := websocket.Dial(ctx, "ws://"+h.address, &websocket.DialOptions{HTTPClient: h.httpClient(t)})
	require.NoError(t, err)
	defer ws.CloseNow() //nolint:errcheck // for a failed test
	ws.SetReadLimit(-1)
	for _, size := range sizes {
		require.NoError(t, ws.Write(ctx, websocket.MessageBinary, payload(size)))
		_, message, err := ws.Read(ctx)
		require.NoError(t, err)
		same(t, payload(size), message)
	}
	require.NoError(t, ws.Close(websocket.StatusNormalClosure, ""))
	require.Equal(t, websocket.StatusNormalClosure, websocket.CloseStatus(testenv.Await(t, ended)))
}

func TestWebSocket(t *testing.T) {
	testenv.LeavesNothing(t)
	h := newHop(t)
	chat(t, h, serveWebSocket(t, h))
	h.onSHM(t, 1)
}

// The proxy hijacks too, and copies between two upgraded connections.
func TestWebSocketThroughAReverseProxy(t *testing.T) {
	testenv.LeavesNothing(t)
	back := newHop(t)
	front := startProxy(t, back)
	chat(t, front, serveWebSocket(t, back))
	front.onSHM(t, 1)
	back.onSHM(t, 1)
}

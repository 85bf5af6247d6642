package libraries_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/coder/websocket"

	"github.com/l5net/l5/l5net"
)

func Example_webSocket() {
	ln, err := l5net.Listen("tcp", "127.0.0.1:0") // was net.Listen
	if err != nil {
		log.Panic(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ws, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer ws.Close(websocket.StatusNormalClosure, "")
		_ = ws.Write(r.Context(), websocket.MessageText, []byte("hello"))
	})}
	go server.Serve(ln) //nolint:errcheck // it ends with Close
	defer server.Close()

	ctx := context.Background()
	ws, _, err := websocket.Dial(ctx, "ws://"+ln.Addr().String(), &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: l5net.DialContext}}, // added
	})
	if err != nil {
		log.Panic(err)
	}
	defer ws.Close(websocket.StatusNormalClosure, "")
	_, message, err := ws.Read(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(string(message))
	// Output: hello
}

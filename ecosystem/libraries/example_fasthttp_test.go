package libraries_test

import (
	"fmt"
	"log"
	"net"

	"github.com/valyala/fasthttp"

	"github.com/l5net/l5/l5net"
)

func Example_fasthttp() {
	ln, err := l5net.Listen("tcp", "127.0.0.1:0") // was net.Listen, or ListenAndServe
	if err != nil {
		log.Panic(err)
	}
	defer ln.Close()
	go fasthttp.Serve(ln, func(ctx *fasthttp.RequestCtx) { //nolint:errcheck // it ends with Close
		fmt.Fprint(ctx, "hello")
	})

	client := &fasthttp.Client{
		Dial: func(address string) (net.Conn, error) { // added
			return l5net.DialTimeout("tcp", address, fasthttp.DefaultDialTimeout)
		},
	}
	defer client.CloseIdleConnections()
	status, body, err := client.Get(nil, "http://"+ln.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(status, string(body))
	// Output: 200 hello
}

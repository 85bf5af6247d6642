package libraries_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/l5net/l5/l5net"
)

// The server here is a small one in Go, so the connection upgrades. The same
// client stays on TCP with a real redis-server.
//
// go-redis ignores TLSConfig once it has a Dialer, so a client that uses TLS
// needs a Dialer that returns tls.Client(conn, config).
func Example_redis() {
	ln, err := l5net.Listen("tcp", "127.0.0.1:0") // was net.Listen
	if err != nil {
		log.Panic(err)
	}
	defer ln.Close()
	go serveRedis(ln)

	client := redis.NewClient(&redis.Options{
		Addr:   ln.Addr().String(),
		Dialer: l5net.DialContext, // added
	})
	defer client.Close()

	reply, err := client.Echo(context.Background(), "hello").Result()
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(reply)
	// Output: hello
}

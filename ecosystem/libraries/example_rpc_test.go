package libraries_test

import (
	"fmt"
	"log"
	"net/rpc"

	"github.com/l5net/l5/l5net"
)

type Greeter struct{}

func (Greeter) Greet(name string, reply *string) error {
	*reply = "hello, " + name
	return nil
}

func Example_rpc() {
	ln, err := l5net.Listen("tcp", "127.0.0.1:0") // was net.Listen
	if err != nil {
		log.Panic(err)
	}
	defer ln.Close()
	server := rpc.NewServer()
	if err := server.Register(Greeter{}); err != nil {
		log.Panic(err)
	}
	go server.Accept(ln)

	conn, err := l5net.Dial("tcp", ln.Addr().String()) // with NewClient, was rpc.Dial
	if err != nil {
		log.Panic(err)
	}
	client := rpc.NewClient(conn)
	defer client.Close()

	var reply string
	if err := client.Call("Greeter.Greet", "world", &reply); err != nil {
		log.Panic(err)
	}
	fmt.Println(reply)
	// Output: hello, world
}

// A new user's program: it prints the transport that carried its greeting.
package main

import (
	"fmt"
	"io"
	"log"

	"github.com/l5net/l5/l5net"
)

func main() {
	ln, err := l5net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		c, err := ln.Accept()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Fprint(c, "hello")
		c.Close()
	}()
	c, err := l5net.Dial("tcp", ln.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	greeting, err := io.ReadAll(c)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s over %v\n", greeting, l5net.Inspect(c).Transport)
}

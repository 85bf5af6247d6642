package l5net_test

import (
	"encoding/json"
	"expvar"
	"fmt"
	"log"

	"github.com/l5net/l5/l5net"
)

// A program that serves http.DefaultServeMux now shows the figures at
// /debug/vars.
func ExampleSnapshot() {
	expvar.Publish("l5net", expvar.Func(func() any { return l5net.Snapshot() }))

	// What a monitor would read.
	upgraded := func() int64 {
		var vars struct{ Connections map[string]int64 }
		if err := json.Unmarshal([]byte(expvar.Get("l5net").String()), &vars); err != nil {
			log.Panic(err)
		}
		return vars.Connections["shm"]
	}
	before := upgraded()

	ln, err := l5net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	defer ln.Close()
	client, err := l5net.Dial("tcp", ln.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()
	server, err := ln.Accept()
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()

	fmt.Println("new ends on shm:", upgraded()-before)
	// Output: new ends on shm: 2
}

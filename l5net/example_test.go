package l5net_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/l5net/l5/l5net"
)

// net/http needs one changed line on each side.
func Example() {
	ln, err := l5net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "hello")
	})}
	go server.Serve(ln) //nolint:errcheck // it ends with Close
	defer server.Close()

	client := &http.Client{Transport: &http.Transport{DialContext: l5net.DialContext}}
	defer client.CloseIdleConnections()
	resp, err := client.Get("http://" + ln.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	fmt.Println(string(body))
	// Output: hello
}

// A listener that the program did not open itself upgrades through Wrap.
func ExampleWrap() {
	inherited, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	ln := l5net.Wrap(inherited)
	defer ln.Close()

	client, err := l5net.Dial("tcp", ln.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	fmt.Fprint(client, "sent before Accept")
	client.Close()

	server, err := ln.Accept()
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()
	message, _ := io.ReadAll(server)
	fmt.Println(string(message))
	// Output: sent before Accept
}

// A Dialer takes package net's options, and l5net's in Config.
func ExampleDialer() {
	ln, err := l5net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	defer ln.Close()

	d := l5net.Dialer{
		Timeout: 5 * time.Second,
		Config:  l5net.Config{Transports: []l5net.Transport{l5net.TCP}},
	}
	c, err := d.Dial("tcp", ln.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()
	info := l5net.Inspect(c)
	fmt.Println(info.Transport, errors.Is(info.Reason, l5net.ErrDisabled))
	// Output: tcp true
}

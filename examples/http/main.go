// Command http serves and calls a net/http handler over l5net.
//
// With no flags it starts its own server process, calls it over l5net and over
// plain TCP, and prints both rates. To run the halves apart:
//
//	http -serve :8080
//	http -connect host:8080
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/l5net/l5/l5net"
)

var (
	serveAt   = flag.String("serve", "", "only serve, at this `address`")
	connectTo = flag.String("connect", "", "only call the server at this `address`")
	duration  = flag.Duration("duration", time.Second, "how long to call over each transport")
	exitOnEOF = flag.Bool("tethered", false, "with -serve, exit when standard input ends")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	var err error
	switch {
	case *serveAt != "":
		err = serve(*serveAt)
	case *connectTo != "":
		err = call(*connectTo)
	default:
		err = both()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serve(address string) error {
	ln, err := l5net.Listen("tcp", address) // was net.Listen
	if err != nil {
		return err
	}
	fmt.Println("listening on", ln.Addr())
	if *exitOnEOF {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(0)
		}()
	}
	return http.Serve(ln, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "hello")
	}))
}

func call(address string) error {
	// A program needs only DialContext: l5net.DialContext. This one also
	// wants to see what it got.
	infos := make(chan l5net.Info, 1)
	fast, err := rate(address, func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := l5net.DialContext(ctx, network, address) // was net.Dialer's
		if err == nil && len(infos) == 0 {
			infos <- l5net.Inspect(c)
		}
		return c, err
	})
	if err != nil {
		return err
	}
	info := <-infos
	fmt.Println("transport:", info.Transport)
	if info.Reason != nil {
		fmt.Println("reason:", info.Reason)
	}
	fmt.Printf("l5net:     %6.0f requests/s\n", fast)
	if plain, err := rate(address, new(net.Dialer).DialContext); err == nil {
		fmt.Printf("plain TCP: %6.0f requests/s (l5net is %.1f× that)\n", plain, fast/plain)
	} else {
		fmt.Println("plain TCP: not served, as by a strict server:", err)
	}
	return nil
}

// rate returns how many requests a second one keep-alive client makes.
func rate(address string, dial func(context.Context, string, string) (net.Conn, error)) (float64, error) {
	client := &http.Client{Transport: &http.Transport{DialContext: dial}}
	defer client.CloseIdleConnections()
	var began time.Time
	for n := 0.0; ; n++ {
		resp, err := client.Get("http://" + address)
		if err != nil {
			return 0, err
		}
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil {
			return 0, err
		}
		if string(body) != "hello\n" {
			return 0, fmt.Errorf("%s answered %s, and is not this example's server", address, resp.Status)
		}
		if n == 0 {
			began = time.Now() // the first request has paid for the dial
		} else if elapsed := time.Since(began); elapsed >= *duration {
			return n / elapsed.Seconds(), nil
		}
	}
}

// both calls a server that it runs in a second process.
func both() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	server := exec.Command(self, "-serve", "127.0.0.1:0", "-tethered")
	server.Stderr = os.Stderr
	stdin, _ := server.StdinPipe() // Start reports a lack of descriptors too
	stdout, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		return err
	}
	defer server.Wait() //nolint:errcheck // it has said what went wrong
	defer stdin.Close()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return fmt.Errorf("the server did not start: %w", err)
	}
	return call(strings.TrimSpace(strings.TrimPrefix(line, "listening on")))
}

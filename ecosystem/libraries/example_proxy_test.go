package libraries_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/l5net/l5/l5net"
)

// Each hop upgrades or not on its own, so a proxy can face plain clients and
// still reach its backend through shared memory.
func Example_reverseProxy() {
	back, err := l5net.Listen("tcp", "127.0.0.1:0") // was net.Listen
	if err != nil {
		log.Panic(err)
	}
	backend := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "hello from the backend")
	})}
	go backend.Serve(back) //nolint:errcheck // it ends with Close
	defer backend.Close()

	front, err := l5net.Listen("tcp", "127.0.0.1:0") // was net.Listen
	if err != nil {
		log.Panic(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: back.Addr().String()})
	proxy.Transport = &http.Transport{DialContext: l5net.DialContext} // added
	server := &http.Server{Handler: proxy}
	go server.Serve(front) //nolint:errcheck // it ends with Close
	defer server.Close()

	client := &http.Client{Transport: &http.Transport{DialContext: l5net.DialContext}} // was http.DefaultClient
	resp, err := client.Get("http://" + front.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	fmt.Println(string(body))
	// Output: hello from the backend
}

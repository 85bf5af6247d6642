package bench

import (
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"runtime"
)

// withProxy makes this process a reverse proxy, whose pool holds a connection
// to the server for each client. The clients use plain TCP, from a third process:
// in this one they would keep the scheduler busier than a real proxy's is.
//
// The rate and the latencies are the clients'. The client's CPU is the proxy's,
// since that is the end which dials the transport.
func withProxy(spec Spec, address string, use func(runner) (Result, error)) (Result, error) {
	d := dialer{transport: Transports[spec.Transport], address: address}
	pool := newHTTPTransport(d.dial)
	pool.MaxIdleConnsPerHost = spec.Conns
	defer pool.CloseIdleConnections()
	if err := fillPool(pool, spec.Conns); err != nil {
		return Result{}, err
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "bench"})
	proxy.Transport = pool

	ln, err := listenTCP("127.0.0.1")
	if err != nil {
		return Result{}, err
	}
	front := http.Server{Handler: proxy}
	defer front.Close()
	go front.Serve(ln) //nolint:errcheck // the clients notice a proxy that has failed

	plain := spec
	plain.Workload, plain.Transport = "http", "tcp"
	return withClientGroup(plain, ln.Addr().String(), 1, func(run runner) (Result, error) {
		runtime.GC() // so that no run pays for the one before
		return use(func() (Result, error) {
			cgo, cpu := runtime.NumCgoCall(), usedCPU()
			r, err := run()
			r.Spec, r.ClientCPU, r.ClientCgoCalls = spec, usedCPU().minus(cpu), runtime.NumCgoCall()-cgo
			return d.counted(r, err)
		})
	})
}

// fillPool leaves n idle connections in pool, so that the run dials none. A reply
// keeps its connection out of the pool until its body has been read.
func fillPool(pool *http.Transport, n int) error {
	client := http.Client{Transport: pool}
	replies := make([]io.Reader, n)
	for i := range replies {
		resp, err := client.Get("http://bench/0")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		replies[i] = resp.Body
	}
	_, err := io.Copy(io.Discard, io.MultiReader(replies...))
	return err
}

package bench

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"runtime"
)

// withProxy makes this process a reverse proxy, whose pool can keep a connection
// to the server for each client. The clients use plain TCP, from a third process:
// in this one they would keep the scheduler busier than a real proxy's is.
//
// The rate and the latencies are the clients'. The client's CPU is the proxy's,
// since that is the end which dials the transport.
func withProxy(spec Spec, address string, use func(runner) (Result, error)) (Result, error) {
	pool := newHTTPTransport(func() (net.Conn, error) { return Transports[spec.Transport].Dial(address) })
	pool.MaxIdleConnsPerHost = spec.Conns
	defer pool.CloseIdleConnections()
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
			return r, err
		})
	})
}

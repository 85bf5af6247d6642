package libraries_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/l5net/l5/internal/test/testenv"
)

func echoHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the client notices
	_, _ = w.Write(body)
}

// post asserts that a body comes back over proto. Any goroutine may call it.
func post(t *testing.T, client *http.Client, target, proto string, size int) {
	t.Helper()
	request, err := http.NewRequestWithContext(patiently(t), http.MethodPost, target, bytes.NewReader(payload(size)))
	if !assert.NoError(t, err) {
		return
	}
	resp, err := client.Do(request)
	if !assert.NoError(t, err) {
		return
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	assert.NoError(t, err)
	assert.Equal(t, proto, resp.Proto)
	same(t, payload(size), body)
}

func TestHTTP2OverTLSSharesOneConnection(t *testing.T) {
	testenv.LeavesNothing(t)
	h := newHop(t)
	server := &httptest.Server{Listener: h, EnableHTTP2: true, Config: &http.Server{Handler: http.HandlerFunc(echoHTTP)}}
	server.StartTLS()
	defer server.Close()
	client := server.Client()
	client.Transport.(*http.Transport).DialContext = h.dialed.dial

	post(t, client, server.URL, "HTTP/2.0", 1) // or each request below would dial
	var requests sync.WaitGroup
	for _, size := range sizes {
		for range 3 {
			requests.Go(func() { post(t, client, server.URL, "HTTP/2.0", size) })
		}
	}
	requests.Wait()
	h.onSHM(t, 1)
}

// startProxy returns the front of a reverse proxy that forwards to back.
func startProxy(t *testing.T, back *hop) (front *hop) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: back.address})
	proxy.Transport = back.httpClient(t).Transport
	front = newHop(t)
	front.serveHTTP(t, proxy)
	return front
}

func TestReverseProxyUpgradesBothHops(t *testing.T) {
	testenv.LeavesNothing(t)
	back := newHop(t)
	back.serveHTTP(t, http.HandlerFunc(echoHTTP))
	front := startProxy(t, back)
	client := front.httpClient(t)
	for _, size := range sizes {
		post(t, client, "http://"+front.address, "HTTP/1.1", size)
	}
	front.allOnSHM(t)
	back.allOnSHM(t)
}

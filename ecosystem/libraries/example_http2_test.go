package libraries_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/l5net/l5/l5net"
)

// TLS goes on top of l5net. The server here is httptest's, for its certificate:
// a real one passes a listener from l5net.Listen to http.Server.ServeTLS.
func Example_http2() {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Listener = l5net.Wrap(server.Listener) // added
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	client := &http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		DialContext:       l5net.DialContext, // added
		ForceAttemptHTTP2: true,              // any DialContext turns HTTP/2 off without it
	}}
	defer client.CloseIdleConnections()

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Proto, tls.VersionName(resp.TLS.Version))
	// Output: HTTP/2.0 TLS 1.3
}

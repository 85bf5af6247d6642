package main

import (
	"net"
	"net/netip"
	"os"
)

// A site is what a server keeps across a restart.
type site struct {
	addr     netip.AddrPort // for clients
	peerAddr netip.AddrPort // for a server that must listen for others of its kind
	dir      string
}

// newSite finds free ports on loopback. The caller must remove the directory.
func newSite() (s site, err error) {
	for _, addr := range []*netip.AddrPort{&s.addr, &s.peerAddr} {
		ln, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return site{}, err
		}
		defer ln.Close() // not sooner, so that the ports differ
		*addr = ln.Addr().(*net.TCPAddr).AddrPort()
	}
	s.dir, err = os.MkdirTemp("", "programs")
	return s, err
}

//go:build amd64 || arm64

package faulttest

import (
	"testing"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// twoHosts returns hosts 1 and 2 of a link. The first has the second's link-local
// address too, on another link.
func twoHosts(t *testing.T) (here, there *testenv.Peer) {
	here, there = testenv.TwoHosts(t)
	here.IP("address add 192.0.2.11/24 dev wire")
	here.IP("address add fe80::2/64 dev lo nodad")
	return here, there
}

func TestOwnAddressesUpgradeAndOthersDoNot(t *testing.T) {
	inEach(t, map[string]sandbox{
		"Linux": nil, "gVisor": oldGVisor, "unnamed": {noLocalRoutes},
	}, func(t *testing.T) {
		here, there := twoHosts(t)
		here.Listen(":7000")
		there.Listen(":7000")
		for _, ip := range []string{"127.0.0.1", "192.0.2.1", "192.0.2.11", "[2001:db8::1]", "[fe80::1%wire]"} {
			for range 2 { // a first contact, and a later dial
				here.Dial(ip + ":7000").OnSHM(t)
				here.Accept().OnSHM(t)
			}
		}
		// The door here has that port, and must not be asked.
		for _, ip := range []string{"192.0.2.2", "[2001:db8::2]", "[fe80::2%wire]"} {
			here.Dial(ip+":7000").OnTCP(t, l5net.ErrPlainPeer)
			there.Accept().OnTCP(t, l5net.ErrPlainPeer)
			here.Talk(there)
		}
	})
}

func TestAnOwnAddressNeedsNoRoute(t *testing.T) {
	inEach(t, map[string]sandbox{"gVisor": {oldRelease, noRoutes}}, func(t *testing.T) {
		here, there := twoHosts(t)
		here.Listen(":7000")
		there.Listen(":7000")
		here.Dial("192.0.2.1:7000").OnSHM(t)
		here.Accept().OnSHM(t)
		here.Dial("192.0.2.2:7000").OnTCP(t, l5net.ErrSystem)
		there.Accept().OnTCP(t, l5net.ErrPlainPeer)
		here.Talk(there)
	})
}

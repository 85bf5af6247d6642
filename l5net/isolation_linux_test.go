package l5net_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestDifferentUsers(t *testing.T) {
	for _, users := range [][2]int{{0, 60001}, {60001, 0}, {60001, 60002}} {
		t.Run(fmt.Sprintf("%d dials %d", users[0], users[1]), func(t *testing.T) {
			client, server := testenv.StartAs(t, users[0]), testenv.StartAs(t, users[1])
			for _, hosts := range [][2]string{{"127.0.0.1", "127.0.0.1"}, {"::1", "::1"}, {"", "127.0.0.2"}} {
				_, port, _ := net.SplitHostPort(server.Listen(net.JoinHostPort(hosts[0], "0")))
				peersUpgrade(t, client, server, net.JoinHostPort(hosts[1], port))
			}
		})
	}
}

func TestNoUsableDevShm(t *testing.T) {
	client, server := testenv.StartWithoutDevShm(t), testenv.StartWithoutDevShm(t)
	peersUpgrade(t, client, server, server.Listen(anyPort))
}

func TestOtherNetworkNamespace(t *testing.T) {
	client, server := testenv.TwoHosts(t)
	server.Listen(":7000")
	stayOnTCP := func() {
		for _, address := range []string{"192.0.2.2:7000", "[2001:db8::2]:7000", "[fe80::2%wire]:7000"} {
			client.Dial(address).OnTCP(t, l5net.ErrPlainPeer)
			server.Accept().OnTCP(t, l5net.ErrPlainPeer)
			client.Talk(server)
		}
	}
	stayOnTCP()
	client.Listen(":7000") // a door for the same port, on the wrong host
	stayOnTCP()
}

func TestOwnAddressThatIsNotLoopback(t *testing.T) {
	host, _ := testenv.TwoHosts(t)
	host.IP("address add 192.0.2.11/24 dev wire") // a secondary one is reached from the primary
	port := 7000
	for _, ip := range []string{"192.0.2.1", "192.0.2.11", "2001:db8::1", "fe80::1%wire"} {
		for _, listenAt := range []string{ip, ""} {
			port++
			host.Listen(net.JoinHostPort(listenAt, fmt.Sprint(port)))
			host.Dial(net.JoinHostPort(ip, fmt.Sprint(port))).OnSHM(t)
			host.Say("to myself")
			host.Accept().OnSHM(t)
			host.Hear("to myself")
		}
	}
}

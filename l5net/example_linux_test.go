package l5net_test

import (
	"errors"
	"fmt"
	"log"
	"net"

	"github.com/l5net/l5/l5net"
)

func ExampleInspect() {
	for _, listen := range []func(string, string) (net.Listener, error){l5net.Listen, net.Listen} {
		ln, err := listen("tcp", "127.0.0.1:0")
		if err != nil {
			log.Panic(err)
		}
		c, err := l5net.Dial("tcp", ln.Addr().String())
		if err != nil {
			log.Panic(err)
		}
		info := l5net.Inspect(c)
		fmt.Println(info.Transport, errors.Is(info.Reason, l5net.ErrPlainPeer))
		c.Close()
		ln.Close()
	}
	// Output:
	// shm false
	// tcp true
}

// Without TCP in its list, a dial that cannot upgrade fails with the reason.
func ExampleConfig_strict() {
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	defer plain.Close()

	d := l5net.Dialer{Config: l5net.Config{Transports: []l5net.Transport{l5net.SHM}}}
	_, err = d.Dial("tcp", plain.Addr().String())
	fmt.Println(errors.Is(err, l5net.ErrPlainPeer))
	// Output: true
}

// Package stdlibhook sends a test binary's dials and listens through l5net,
// and records what each dial got.
package stdlibhook

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/l5net/l5/dialer"
	"github.com/l5net/l5/l5net"
	"github.com/l5net/l5/listener"
)

func init() {
	// The test binaries and their children all append to this one file.
	dials, err := os.OpenFile(os.Getenv("STDLIBTEST_DIALS"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		panic(err)
	}
	net.DialHook = func(ctx context.Context, d net.Dialer, network, address string) (net.Conn, error) {
		c, err := dialer.Dial(ctx, d, l5net.Config{}, network, address)
		if outcome := outcomeOf(c, err); outcome != "" {
			fmt.Fprintln(dials, outcome)
		}
		return c, err
	}
	net.ListenHook = func(ctx context.Context, lc net.ListenConfig, network, address string) (net.Listener, error) {
		return listener.Listen(ctx, lc, l5net.Config{}, network, address)
	}
}

// outcomeOf returns "" for a dial that failed as tests mean some to.
func outcomeOf(c net.Conn, err error) string {
	if err == nil {
		info := l5net.Inspect(c)
		if info.Reason != nil {
			return fmt.Sprintf("%v: %v", info.Transport, info.Reason)
		}
		return info.Transport.String()
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		switch addr := op.Addr.(type) {
		case *net.TCPAddr:
			if !addr.IP.IsLoopback() {
				return "outside: " + addr.String()
			}
		case *net.UDPAddr:
			return "outside: a name server"
		}
	}
	return ""
}

package testenv

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/l5net/l5/l5net"
)

// Stall outlasts every time-out of set-up.
const Stall = 7 * time.Second

// ErrBreach is wrapped by the error for what no fault may cause: a byte that the
// peer did not write, ends on different transports, or a hang.
var ErrBreach = errors.New("breach")

// A Part is one end's share of a conversation that a fault may cut short.
type Part struct{ Dialer, First bool }

// Converse plays p on c. Each line names its writer's transport and the
// listener has the last, so a dialer that succeeds knows that both ends agree.
// A listener goes on until the dialer has closed.
func (p Part) Converse(c net.Conn) error {
	info := l5net.Inspect(c)
	if info.Transport == l5net.TCP && (info.Reason == nil || errors.Is(info.Reason, l5net.ErrUnknownConn)) {
		return fmt.Errorf("%w: on TCP with no reason", ErrBreach)
	}
	_ = c.SetDeadline(time.Now().Add(Patience))
	for i, ours := range []bool{p.First, !p.First, !p.Dialer} {
		line := fmt.Sprintf("line %d by %v\n", i, info.Transport)
		var err error
		if ours {
			_, err = io.WriteString(c, line)
		} else {
			err = expect(c, line)
		}
		if err != nil {
			return noHang(err)
		}
	}
	if p.Dialer {
		return nil
	}
	rest, err := io.ReadAll(c)
	if len(rest) > 0 {
		return fmt.Errorf("%w: %q came after the last line", ErrBreach, rest)
	}
	return noHang(err)
}

func expect(c net.Conn, line string) error {
	got := make([]byte, len(line))
	n, err := io.ReadFull(c, got)
	if !strings.HasPrefix(line, string(got[:n])) {
		return fmt.Errorf("%w: %q came in place of %q", ErrBreach, got[:n], line)
	}
	return err
}

func noHang(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w: %w", ErrBreach, err)
	}
	return err
}

// Host plays the listener's part on each connection, until ln is closed and the
// conversations are over. It returns their breaches.
func Host(ln net.Listener, first bool) (breaches error) {
	var talks sync.WaitGroup
	var mu sync.Mutex
	for {
		c, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			talks.Wait()
			return breaches
		}
		if err != nil {
			continue
		}
		talks.Go(func() {
			defer c.Close()
			if err := (Part{First: first}).Converse(c); errors.Is(err, ErrBreach) {
				mu.Lock()
				defer mu.Unlock()
				breaches = errors.Join(breaches, err)
			}
		})
	}
}

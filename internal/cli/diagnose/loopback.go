package diagnose

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/cli/command"
	"github.com/l5net/l5/l5net"
)

// loopbackTimeout outlasts a handshake that fails, so that its reason is seen.
const loopbackTimeout = 10 * time.Second

var errNoLoopback = errors.New("a TCP connection to 127.0.0.1 timed out")

func checkSharedMemory() Check {
	const name = "shm.connection"
	_, err := tryLoopback(explicitConfig())
	if err == nil {
		return Check{name, OK, "a connection on loopback upgraded, and carried bytes each way", ""}
	}
	fix := "let the process use abstract Unix sockets, memfd_create and mmap (see its seccomp profile)"
	if errors.Is(err, l5net.ErrUnsupported) {
		fix = "run on Linux"
	}
	return failedConnection(name, err, fix)
}

// failedConnection gives fix unless the cause is one that any transport can have.
func failedConnection(name string, err error, fix string) Check {
	switch {
	case errors.Is(err, l5net.ErrLimit), errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENOMEM):
		fix = "raise that limit (ulimit -a lists them)"
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EADDRNOTAVAIL):
		fix = "run ip link set lo up"
	case errors.Is(err, l5net.ErrNoAnswer):
		fix = "try again when the host is less busy"
	case errors.Is(err, errNoLoopback):
		fix = "run ip link set lo up, and let TCP through on loopback"
	}
	return Check{name, Fail, command.Plain(err), fix}
}

// tryLoopback connects this process to itself by config's first transport.
func tryLoopback(config l5net.Config) (l5net.Info, error) {
	deadline := time.Now().Add(loopbackTimeout)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()

	lc := l5net.ListenConfig{Config: config}
	ln, err := lc.Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return l5net.Info{}, err
	}
	defer ln.Close()
	context.AfterFunc(ctx, func() { ln.Close() })

	d := l5net.Dialer{Config: config}
	dialed, err := d.DialContext(ctx, "tcp", ln.Addr().String())
	if err != nil && !time.Now().Before(deadline) {
		return l5net.Info{}, errNoLoopback
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // the address and the strictness are the doctor's, not the user's
	}
	if err != nil {
		return l5net.Info{}, err
	}
	defer dialed.Close()
	info := l5net.Inspect(dialed)
	if err := info.Why(config.Transports[0]); err != nil {
		return l5net.Info{}, err
	}
	accepted, err := ln.Accept()
	if err != nil {
		return l5net.Info{}, err
	}
	defer accepted.Close()
	if err := carry(dialed, accepted, deadline); err != nil {
		return l5net.Info{}, err
	}
	return info, carry(accepted, dialed, deadline)
}

func carry(from, to net.Conn, deadline time.Time) error {
	const text = "l5 doctor"
	if _, err := io.WriteString(from, text); err != nil {
		return err
	}
	_ = to.SetReadDeadline(deadline)
	got := make([]byte, len(text))
	if _, err := io.ReadFull(to, got); err != nil {
		return err
	}
	if string(got) != text {
		return fmt.Errorf("sent %q, and %q arrived", text, got)
	}
	return nil
}

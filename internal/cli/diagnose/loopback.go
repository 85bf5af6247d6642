package diagnose

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/l5net/l5/l5net"
)

// loopbackTimeout outlasts a handshake that fails, so that its reason is seen.
const loopbackTimeout = 10 * time.Second

func checkSharedMemory() Check {
	const name = "shm.connection"
	err := tryLoopback()
	if err == nil {
		return Check{name, OK, "a connection on loopback upgraded, and carried bytes each way", ""}
	}
	fix := "let the process use abstract Unix sockets, memfd_create and mmap (see its seccomp profile)"
	switch {
	case errors.Is(err, l5net.ErrUnsupported):
		fix = "run on Linux"
	case errors.Is(err, l5net.ErrLimit), errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENOMEM):
		fix = "raise that limit (ulimit -a lists them)"
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EADDRNOTAVAIL):
		fix = "run ip link set lo up"
	case errors.Is(err, l5net.ErrNoAnswer):
		fix = "try again when the host is less busy"
	}
	return Check{name, Fail, plain(err), fix}
}

func tryLoopback() error {
	deadline := time.Now().Add(loopbackTimeout)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()

	lc := l5net.ListenConfig{Config: explicitConfig()}
	ln, err := lc.Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer ln.Close()
	context.AfterFunc(ctx, func() { ln.Close() })

	d := l5net.Dialer{Config: explicitConfig()}
	dialed, err := d.DialContext(ctx, "tcp", ln.Addr().String())
	if err != nil {
		return err
	}
	defer dialed.Close()
	if info := l5net.Inspect(dialed); info.Transport != l5net.SHM {
		return info.Reason
	}
	accepted, err := ln.Accept()
	if err != nil {
		return err
	}
	defer accepted.Close()
	if err := carry(dialed, accepted, deadline); err != nil {
		return err
	}
	return carry(accepted, dialed, deadline)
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

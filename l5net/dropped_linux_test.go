package l5net_test

import (
	"net"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

func TestDroppedListenerGivesUpItsPort(t *testing.T) {
	ln, err := l5net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := ln.Addr().String()
	require.Eventually(t, func() bool {
		runtime.GC()
		again, err := net.Listen("tcp", address)
		return err == nil && again.Close() == nil
	}, 10*time.Second, 10*time.Millisecond)
}

func TestARawConnKeepsItsListenerOpen(t *testing.T) {
	ln, err := l5net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	raw, err := ln.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	TestDroppedListenerGivesUpItsPort(t) // by then, the first would have gone too
	require.NoError(t, raw.Control(func(uintptr) {}))
}

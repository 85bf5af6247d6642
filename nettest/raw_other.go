//go:build !linux

package nettest

import (
	"net"
	"syscall"
	"testing"
)

func testRawPeek(t *testing.T, _, _ net.Conn)          { requireLinux(t) }
func testRawRead(t *testing.T, _, _ net.Conn)          { requireLinux(t) }
func testRawReadData(t *testing.T, _, _ net.Conn)      { requireLinux(t) }
func testRawControl(t *testing.T, _, _ net.Conn)       { requireLinux(t) }
func wantListeningSocket(t *testing.T, _ syscall.Conn) { requireLinux(t) }

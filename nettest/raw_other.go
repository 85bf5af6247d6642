//go:build !linux

package nettest

import (
	"net"
	"os"
	"syscall"
	"testing"
)

func testRawPeek(t *testing.T, _, _ net.Conn)          { requireLinux(t) }
func testRawRead(t *testing.T, _, _ net.Conn)          { requireLinux(t) }
func testRawReadData(t *testing.T, _, _ net.Conn)      { requireLinux(t) }
func testRawControl(t *testing.T, _, _ net.Conn)       { requireLinux(t) }
func wantListeningSocket(t *testing.T, _ syscall.Conn) { requireLinux(t) }

func (config) testRawPeekLong(t *testing.T, _, _ net.Conn)   { requireLinux(t) }
func (config) testRawReadStream(t *testing.T, _, _ net.Conn) { requireLinux(t) }
func testRawReadReset(t *testing.T, _, _ net.Conn)           { requireLinux(t) }
func testRawWriteFills(t *testing.T, _, _ net.Conn)          { requireLinux(t) }
func testRawSendfileFills(t *testing.T, _, _ net.Conn)       { requireLinux(t) }
func (config) testRawWriteWaits(t *testing.T, _, _ net.Conn) { requireLinux(t) }

func (network) testListenerPolled(t *testing.T)       { requireLinux(t) }
func (network) testListenerBlocking(t *testing.T)     { requireLinux(t) }
func (network) testListenerDefersAccept(t *testing.T) { requireLinux(t) }

func duplicate(t *testing.T, _ net.Conn) *os.File       { requireLinux(t); return nil }
func writeInControl(t *testing.T, _ net.Conn, _ []byte) { requireLinux(t) }

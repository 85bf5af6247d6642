package stream

import (
	"net"

	"github.com/l5net/l5/internal/sys/sock"
)

// resetsOnClose reports whether a dialer's or listener's Control has asked that of tcp.
func resetsOnClose(tcp net.Conn) bool {
	bare, ok := tcp.(*net.TCPConn)
	return ok && sock.ResetsOnClose(bare)
}

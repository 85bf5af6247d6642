//go:build !l5patch

package nethook

import "net"

// Patched reports whether "l5 go" made this build.
const Patched = false

// OnDial sets the hook for dials.
func OnDial(DialFunc) {}

// OnListen sets the hook for listeners.
func OnListen(ListenFunc) {}

// OnWriteBuffers sets the hook for a net.Buffers that is written to a carrier.
func OnWriteBuffers(WriteBuffersFunc) {}

// UnhookDialer makes d's dials real ones.
func UnhookDialer(*net.Dialer) {}

// UnhookListenConfig makes lc's listeners real ones.
func UnhookListenConfig(*net.ListenConfig) {}

// Carrier returns c's carrier, or c if it has none. c may be nil.
func Carrier(c net.Conn) net.Conn { return c }

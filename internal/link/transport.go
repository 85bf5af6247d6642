package link

import "strconv"

// Transport names what carries a connection's bytes. The values travel in the
// handshake, so they never change.
type Transport uint8

// The transports.
const (
	TCP Transport = iota
	Unix
	SHM
	RDMA
)

var transportNames = [...]string{TCP: "tcp", Unix: "unix", SHM: "shm", RDMA: "rdma"}

// String returns "tcp", "unix", "shm" or "rdma".
func (t Transport) String() string {
	if int(t) < len(transportNames) {
		return transportNames[t]
	}
	return "transport(" + strconv.Itoa(int(t)) + ")"
}

// ParseTransport is the inverse of Transport.String.
func ParseTransport(name string) (Transport, bool) {
	for t, known := range transportNames {
		if name == known {
			return Transport(t), true
		}
	}
	return TCP, false
}

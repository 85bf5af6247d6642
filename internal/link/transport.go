package link

import (
	"errors"
	"strconv"
)

// Transport names what carries a connection's bytes. The values travel in the
// handshake, so they never change.
type Transport uint8

// The transports.
const (
	TCP Transport = iota
	Unix
	SHM
	RDMA

	// Transports is how many there are.
	Transports = iota
)

// None stands for a socket that carries no stream, such as UDP's. No handshake
// or setting has it.
const None Transport = 255

var transportNames = [...]string{TCP: "tcp", Unix: "unix", SHM: "shm", RDMA: "rdma"}

// String returns "tcp", "unix", "shm", "rdma" or "none".
func (t Transport) String() string {
	if t == None {
		return "none"
	}
	if int(t) < len(transportNames) {
		return transportNames[t]
	}
	return "transport(" + strconv.Itoa(int(t)) + ")"
}

// MarshalText gives a transport its name in JSON.
func (t Transport) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (t *Transport) UnmarshalText(text []byte) error {
	parsed, ok := ParseTransport(string(text))
	if !ok {
		return errors.New("l5net: " + strconv.Quote(string(text)) + " is not a transport")
	}
	*t = parsed
	return nil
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

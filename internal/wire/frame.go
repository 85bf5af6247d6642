// Package wire encodes the handshake. Messages are plain values, and nothing
// here does I/O. docs/protocol.md describes the bytes.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// Version is the newest protocol version. The header, Knock, Hello and
	// Decline keep their form in every version, so that any two releases can
	// part cleanly.
	Version = 2

	// MinVersion is the oldest version that this release speaks.
	MinVersion = 1

	// HeaderSize is the size of the part that gives a message's length.
	HeaderSize = len(Magic) + 4

	// MaxSize bounds a whole message.
	MaxSize = 1024

	// Magic starts every message. No text protocol or TLS record starts so.
	Magic = "\xf5L5net\r\n"
)

// Kind is the type of a message.
type Kind uint8

// The kinds.
const (
	KindKnock Kind = iota + 1
	KindClaim
	KindGo
	KindHello
	KindOffer
	KindCommit
	KindRefuse
	KindDecline
	KindWatch
	KindSync
	KindRelay // a knock from another host, passed on
	KindDirSocket
	KindResume // the listener has claimed a slot in one of the hello's peerings
)

// ErrMalformed is wrapped by every parsing error.
var ErrMalformed = errors.New("malformed message")

func malformed(what string) error { return fmt.Errorf("%w: %s", ErrMalformed, what) }

// A Frame is a message whose fields have not been read yet.
type Frame struct {
	Version uint8
	Kind    Kind
	Body    []byte
}

// Append appends the frame's bytes to b.
func (f Frame) Append(b []byte) []byte {
	b = append(b, Magic...)
	b = append(b, f.Version, byte(f.Kind))
	b = binary.BigEndian.AppendUint16(b, uint16(len(f.Body)))
	return append(b, f.Body...)
}

// Bare returns a frame of a kind that has no fields.
func Bare(k Kind) Frame { return Frame{Version: Version, Kind: k} }

// Parse reads the frame that starts b. If b holds only a part of it, Parse
// returns how many more bytes can be read without passing its end.
func Parse(b []byte) (f Frame, missing int, err error) {
	if n := min(len(b), len(Magic)); !bytes.Equal(b[:n], []byte(Magic[:n])) {
		return Frame{}, 0, malformed("it does not start as l5net's do")
	}
	if len(b) < HeaderSize {
		return Frame{}, HeaderSize - len(b), nil
	}
	size := HeaderSize + int(binary.BigEndian.Uint16(b[HeaderSize-2:]))
	if size > MaxSize {
		return Frame{}, 0, malformed(fmt.Sprintf("it has %d bytes, and the limit is %d", size, MaxSize))
	}
	if len(b) < size {
		return Frame{}, size - len(b), nil
	}
	return Frame{Version: b[len(Magic)], Kind: Kind(b[len(Magic)+1]), Body: b[HeaderSize:size]}, 0, nil
}

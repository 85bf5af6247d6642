package bench

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
)

// A stream is messages one way. To end it, the sender sends the next message
// with every bit flipped, and the receiver replies with how many it checked.

func flipped(message []byte) []byte {
	end := bytes.Clone(message)
	for i := range end {
		end[i] ^= 0xff
	}
	return end
}

func sink(c net.Conn, s Spec) error {
	payload, buf := NewPayload(s.Size), make([]byte, s.Size)
	for i := uint64(0); ; {
		if _, err := io.ReadFull(c, buf); err != nil {
			return err
		}
		if payload.Check(i, buf) == nil {
			i++
			continue
		}
		if err := payload.Check(i, flipped(buf)); err != nil {
			return err
		}
		if _, err := c.Write(binary.BigEndian.AppendUint64(nil, i)); err != nil {
			return err
		}
	}
}

type streamer struct {
	net.Conn
	payload Payload
	sent    uint64
}

func openStream(dial func() (net.Conn, error), s Spec) (Client, error) {
	c, err := dial()
	return &streamer{Conn: c, payload: NewPayload(s.Size)}, err
}

func (s *streamer) Do(uint64) error {
	_, err := s.Write(s.payload.Message(s.sent))
	s.sent++
	return err
}

func (s *streamer) Finish() error {
	if _, err := s.Write(flipped(s.payload.Message(s.sent))); err != nil {
		return err
	}
	var count [8]byte
	if _, err := io.ReadFull(s.Conn, count[:]); err != nil {
		return err
	}
	if got := binary.BigEndian.Uint64(count[:]); got != s.sent {
		return fmt.Errorf("%d of %d messages arrived", got, s.sent)
	}
	return nil
}

package bench

import (
	"io"
	"net"
)

func echo(c net.Conn, s Spec) error {
	buf := make([]byte, s.Size)
	for {
		if _, err := io.ReadFull(c, buf); err != nil {
			return err
		}
		if _, err := c.Write(buf); err != nil {
			return err
		}
	}
}

// pinger sends a message and waits for it to come back.
type pinger struct {
	net.Conn
	payload Payload
	reply   []byte
}

func openPing(dial func() (net.Conn, error), s Spec) (Client, error) {
	c, err := dial()
	return &pinger{c, NewPayload(s.Size), make([]byte, s.Size)}, err
}

func (p *pinger) Do(i uint64) error {
	if _, err := p.Write(p.payload.Message(i)); err != nil {
		return err
	}
	if _, err := io.ReadFull(p.Conn, p.reply); err != nil {
		return err
	}
	return p.payload.Check(i, p.reply)
}

func (*pinger) Finish() error { return nil }

// redialer is a pinger with a new connection for each message.
type redialer struct {
	pinger
	dial func() (net.Conn, error)
}

func openRedialer(dial func() (net.Conn, error), s Spec) (Client, error) {
	return &redialer{pinger{nil, NewPayload(s.Size), make([]byte, s.Size)}, dial}, nil
}

func (r *redialer) Do(i uint64) (err error) {
	if r.Conn, err = r.dial(); err != nil {
		return err
	}
	defer r.Conn.Close()
	return r.pinger.Do(i)
}

func (*redialer) Close() error { return nil }

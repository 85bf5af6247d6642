// Command nats is an ordinary NATS client, which internal/tools/programs drives.
// It sends requests on one connection, and echoes them on another.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	subject = "echo"
	timeout = 20 * time.Second
)

type client struct {
	requester, responder *nats.Conn
	restarted            chan struct{} // closed once the new server is ready
	reconnected          chan struct{} // a value for each connection that is back
}

func connect(addr string) (*client, error) {
	c := &client{restarted: make(chan struct{}), reconnected: make(chan struct{}, 2)}
	options := []nats.Option{
		// A dial that overlaps the server's Listen may stay on TCP, so none does.
		nats.CustomReconnectDelay(func(int) time.Duration { <-c.restarted; return 0 }),
		nats.ReconnectHandler(func(*nats.Conn) { c.reconnected <- struct{}{} }),
	}
	var err error
	if c.requester, err = nats.Connect(addr, options...); err != nil {
		return nil, err
	}
	if c.responder, err = nats.Connect(addr, options...); err != nil {
		return nil, err
	}
	if _, err := c.responder.Subscribe(subject, echo); err != nil {
		return nil, err
	}
	return c, c.responder.Flush()
}

func echo(m *nats.Msg) {
	if err := m.Respond(m.Data); err != nil {
		log.Fatal(err)
	}
}

func (c *client) calls() map[string]call { return map[string]call{"request": c.request} }

func (c *client) request(int) error {
	sent := newPayload()
	reply, err := c.requester.Request(subject, sent, timeout)
	if err != nil {
		return err
	}
	if !bytes.Equal(reply.Data, sent) {
		return fmt.Errorf("sent %q, and got %q back", sent, reply.Data)
	}
	return nil
}

// resume returns once the new server has both connections and the subscription.
// It serves for one restart.
func (c *client) resume() error {
	close(c.restarted)
	for range cap(c.reconnected) {
		select {
		case <-c.reconnected:
		case <-time.After(timeout):
			return errors.New("a connection did not come back")
		}
	}
	return c.responder.Flush()
}

func (c *client) close() {
	c.requester.Close()
	c.responder.Close()
}

// Command etcd is an ordinary etcd client, which internal/tools/programs drives.
// Its callers share one connection, and have a key each.
package main

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
)

type client struct {
	etcd    *clientv3.Client
	written [maxCallers][]byte // the last value that each caller put
}

func connect(addr string) (*client, error) {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{addr}})
	if err != nil {
		return nil, err
	}
	c := &client{etcd: etcd}
	return c, forEveryCaller(c.put)
}

func (c *client) calls() map[string]call { return map[string]call{"get": c.get, "put": c.put} }

func (c *client) get(caller int) error {
	reply, err := c.etcd.Get(context.Background(), strconv.Itoa(caller))
	if err != nil {
		return err
	}
	if len(reply.Kvs) != 1 {
		return fmt.Errorf("key %d has %d values", caller, len(reply.Kvs))
	}
	return c.check(caller, reply.Kvs[0].Value)
}

// put asks for the value that it replaces, so that its reply has data to check.
func (c *client) put(caller int) error {
	value := newPayload()
	reply, err := c.etcd.Put(context.Background(), strconv.Itoa(caller), string(value), clientv3.WithPrevKV())
	if err != nil {
		return err
	}
	err = c.check(caller, reply.PrevKv.GetValue())
	c.written[caller] = value
	return err
}

func (c *client) check(caller int, got []byte) error {
	if !bytes.Equal(got, c.written[caller]) {
		return fmt.Errorf("key %d holds %q, not %q", caller, got, c.written[caller])
	}
	return nil
}

// resume reads back what the last server was given. A call waits for a connection.
func (c *client) resume() error { return forEveryCaller(c.get) }

func forEveryCaller(do call) error {
	_, err := repeat(do, maxCallers, 0)
	return err
}

func (c *client) close() { c.etcd.Close() }

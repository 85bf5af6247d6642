//go:build rdmadevice

package rdmatest

import (
	"errors"
	"hash/crc32"
	"sync"

	"github.com/stretchr/testify/require"
)

// Transfers is Size bytes on each of many connections at once. Each has its own
// part of the pattern, so bytes on the wrong connection change a checksum.
type Transfers struct {
	IDs  []int
	Size int
}

// parts returns the bytes for each connection.
func (tr Transfers) parts() [][]byte {
	all, parts := pattern(tr.Size+8*len(tr.IDs)), make([][]byte, len(tr.IDs))
	for i := range parts {
		parts[i] = all[8*i:][:tr.Size]
	}
	return parts
}

func (tr Transfers) each(do func(i, id int) Outcome) []Outcome {
	var wg sync.WaitGroup
	outcomes := make([]Outcome, len(tr.IDs))
	for i, id := range tr.IDs {
		wg.Add(1)
		go func() {
			defer wg.Done()
			outcomes[i] = do(i, id)
		}()
	}
	wg.Wait()
	return outcomes
}

func (a *Agent) SendAll(tr Transfers, o *[]Outcome) error {
	parts := tr.parts()
	*o = tr.each(func(i, id int) Outcome { return send(a.conn(id), parts[i]) })
	return nil
}

func (a *Agent) ReceiveAll(tr Transfers, o *[]Outcome) error {
	*o = tr.each(func(_, id int) (got Outcome) {
		_ = a.Receive(Transfer{id, tr.Size}, &got) // its error is in got
		return got
	})
	return nil
}

func (a *Agent) CloseAll(ids []int, _ *None) (err error) {
	for _, id := range ids {
		err = errors.Join(err, a.conn(id).Close())
	}
	return err
}

// An endGroup is many ends in one agent.
type endGroup []end

func (r endGroup) transfers(size int) Transfers {
	tr := Transfers{Size: size}
	for _, e := range r {
		tr.IDs = append(tr.IDs, e.ID)
	}
	return tr
}

// begin starts SendAll or ReceiveAll.
func (r endGroup) begin(method string, size int) func() []Outcome {
	return begin[[]Outcome](r[0].peer, method, r.transfers(size))
}

// move is begin, and its result asserts that every byte moved intact.
func (r endGroup) move(method string, size int) func() {
	wait := r.begin(method, size)
	return func() {
		r[0].t.Helper()
		got := wait()
		for i, part := range r.transfers(size).parts() {
			require.Equal(r[0].t, Outcome{size, crc32.ChecksumIEEE(part), complete}, got[i], "%s at %s", method, r[i].Local)
		}
	}
}

// A connGroup is many connections between two agents.
type connGroup struct{ dialed, accepted endGroup }

func (c *connGroup) add(dialed, accepted end) {
	c.dialed, c.accepted = append(c.dialed, dialed), append(c.accepted, accepted)
}

// upgradeMany makes count upgraded connections to e, at which server listens.
func (p *peer) upgradeMany(server *peer, e Endpoint, count int) (c connGroup) {
	p.t.Helper()
	for range count {
		c.add(p.upgrade(server, e))
	}
	return c
}

// beginExchange starts size bytes each way on every connection at once. Its
// result asserts that they arrive intact.
func (c *connGroup) beginExchange(size int) func() {
	waits := []func(){
		c.dialed.move("SendAll", size), c.accepted.move("SendAll", size),
		c.dialed.move("ReceiveAll", size), c.accepted.move("ReceiveAll", size),
	}
	return func() {
		c.dialed[0].t.Helper()
		for _, wait := range waits {
			wait()
		}
	}
}

func (c *connGroup) exchange(size int) {
	c.dialed[0].t.Helper()
	c.beginExchange(size)()
}

func (c *connGroup) close() {
	for _, r := range []endGroup{c.dialed, c.accepted} {
		call[None](r[0].peer, "CloseAll", r.transfers(0).IDs)
	}
}

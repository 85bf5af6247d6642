package bench

import (
	"encoding/json"
	"net"
	"time"

	"github.com/l5net/l5/internal/sys/child"
)

// withFreshProcesses starts one client process after another. Each dials
// spec.Conns connections at once and sends one ping on each. The result adds up
// the time and CPU that this took them, without their start and exit.
func withFreshProcesses(spec Spec, address string, use func(runner) (Result, error)) (Result, error) {
	// The server's own first connection is not measured.
	if _, err := runFreshProcess(spec, address); err != nil {
		return Result{}, err
	}
	return use(func() (Result, error) {
		total := Result{Spec: spec, Latency: Histogram{}, Began: time.Now()}
		for {
			r, err := runFreshProcess(spec, address)
			if err != nil {
				return total, err
			}
			total.append(r)
			if total.Least == int64(spec.Messages) || spec.Duration > 0 && time.Since(total.Began) >= spec.Duration {
				return total, nil
			}
		}
	})
}

func runFreshProcess(spec Spec, address string) (Result, error) {
	p, err := startProcess("first-dial")
	if err != nil {
		return Result{}, err
	}
	defer p.Kill() // under the race detector, an exit takes a second
	if err := json.NewEncoder(p).Encode(job{spec, address}); err != nil {
		return Result{}, err
	}
	return clientGroup{p}.collect(spec)
}

func firstDialForParent() error {
	var j job
	if err := json.NewDecoder(child.Parent{}).Decode(&j); err != nil {
		return err
	}
	d := dialer{transport: Transports[j.Spec.Transport].lenient(), address: j.Address}
	clients := make([]Client, j.Spec.Conns)
	for i := range clients {
		clients[i] = &firstDialer{pinger{nil, NewPayload(j.Spec.Size), make([]byte, j.Spec.Size)}, d.dial}
	}
	r, err := d.counted(drive(clients, Spec{Messages: 1}, 0))
	for _, c := range clients {
		c.Close()
	}
	return json.NewEncoder(child.Parent{}).Encode(newAnswer(r, err))
}

// firstDialer is a pinger for one message, whose time includes the dial but not
// the close.
type firstDialer struct {
	pinger
	dial func() (net.Conn, error)
}

func (f *firstDialer) Do(i uint64) error {
	c, err := f.dial()
	if err != nil {
		return err
	}
	f.Conn = c
	return f.pinger.Do(i)
}

func (f *firstDialer) Close() error {
	if f.Conn == nil {
		return nil
	}
	return f.Conn.Close()
}

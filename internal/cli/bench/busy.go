package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/l5net/l5/internal/sys/child"
)

// burnCPU starts n goroutines that never block or yield.
func burnCPU(n int) (stop func()) {
	var burning sync.WaitGroup
	var stopped atomic.Bool
	for range n {
		burning.Go(func() {
			for !stopped.Load() { //nolint:revive // the loop is the load
			}
		})
	}
	return func() {
		stopped.Store(true)
		burning.Wait()
	}
}

// serveBusy echoes beside four CPU-bound goroutines. They count as the server's CPU.
func serveBusy(ln net.Listener, s Spec) error {
	defer burnCPU(4)()
	return perConn(echo)(ln, s)
}

// A busyProcess keeps one CPU of the client's host busy. It counts as neither
// end's CPU.
type busyProcess struct{ *process }

func startBusyProcess(func() (net.Conn, error)) (io.Closer, error) {
	p, err := startProcess("busy")
	if err != nil {
		return nil, err
	}
	if err := p.replies.Decode(new(answer)); err != nil {
		p.Kill()
		return nil, fmt.Errorf("starting the busy process: %w", err)
	}
	return busyProcess{p}, nil
}

func (p busyProcess) Close() error {
	p.Kill()
	return nil
}

func burnForParent() error {
	defer burnCPU(1)()
	if err := json.NewEncoder(child.Parent{}).Encode(answer{}); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, child.Parent{})
	return err
}

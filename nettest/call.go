package nettest

import (
	"net"
	"testing"
	"time"
)

// A call is an operation that runs in a goroutine of its own.
type call struct {
	name      string
	goroutine string
	done      chan struct{}
	n         int   // valid once done is closed
	err       error // likewise
}

func start(name string, op func() (int, error)) *call {
	c := &call{name: name, done: make(chan struct{})}
	id := make(chan string, 1)
	go func() {
		defer close(c.done)
		id <- currentGoroutine()
		c.n, c.err = op()
	}()
	c.goroutine = <-id
	return c
}

func (c *call) returned() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// blocked waits until the call is parked. It takes several looks in a row, so
// that a brief wait for a lock does not count.
func (c *call) blocked(t *testing.T) *call {
	t.Helper()
	looks := 0
	eventually(t, c.name+" to block", func() bool {
		if c.returned() {
			t.Fatalf("%s returned (%d, %v), want it to block", c.name, c.n, c.err)
		}
		looks++
		if !isParked(goroutineStates()[c.goroutine]) {
			looks = 0
		}
		return looks == 3
	})
	return c
}

func (c *call) wait(t *testing.T) (int, error) {
	t.Helper()
	select {
	case <-c.done:
	case <-time.After(watchdog):
		t.Fatalf("waited %v for %s to return:\n%s", watchdog, c.name, allStacks())
	}
	return c.n, c.err
}

// succeeds waits for the call and returns its count.
func (c *call) succeeds(t *testing.T) int {
	t.Helper()
	n, err := c.wait(t)
	must(t, c.name, err)
	return n
}

// fails waits for the call to give that error, and returns its count.
func (c *call) fails(t *testing.T, op string, cause error) int {
	t.Helper()
	n, err := c.wait(t)
	wantOpError(t, c.name, err, op, cause)
	return n
}

// hitsEOF waits for the call to report the end of the stream.
func (c *call) hitsEOF(t *testing.T) {
	t.Helper()
	if n, err := c.wait(t); n != 0 || !isEOF(err) {
		t.Fatalf("%s = (%d, %v), want (0, a bare io.EOF)", c.name, n, err)
	}
}

func startRead(c net.Conn) *call {
	return start("Read", func() (int, error) { return c.Read(make([]byte, 1)) })
}

func startWrite(c net.Conn, p []byte) *call {
	return start("Write", func() (int, error) { return c.Write(p) })
}

// startFlood writes the pattern until a Write fails, and counts the bytes that
// were accepted. Unlike one large Write, it blocks however big the buffers are.
func startFlood(c net.Conn) *call {
	block := pattern(patternPeriod)
	return start("Write", func() (int, error) {
		total := 0
		for {
			n, err := c.Write(block)
			total += n
			if err != nil {
				return total, err
			}
		}
	})
}

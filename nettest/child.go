package nettest

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/l5net/l5/internal/sys/child"
)

const (
	roleVariable child.RoleVariable = "NETTEST_CHILD_ROLE"

	addressVariable = "NETTEST_CHILD_ADDRESS" // where to dial; if empty, the child listens

	// reportPrefix tells a child's reports from whatever else it prints.
	reportPrefix = "nettest child reports: "
)

// A peerProcess is the parent's handle on a child that plays a role.
type peerProcess struct {
	process *child.Process
	reports chan string
	done    chan struct{}
	output  strings.Builder // valid once done is closed
	err     error           // likewise
}

// runPattern makes a -test.run pattern that selects the named test alone.
func runPattern(name string) string {
	levels := strings.Split(name, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	return strings.Join(levels, "/")
}

// spawn runs the calling test again, in a process that plays r.
func (nw network) spawn(t *testing.T, r role, address string) *peerProcess {
	t.Helper()
	cmd := roleVariable.Command(string(r), "-test.run="+runPattern(nw.caller))
	cmd.Env = append(cmd.Env,
		addressVariable+"="+address,
		// The race detector would otherwise delay each exit by a second.
		"GORACE="+os.Getenv("GORACE")+" atexit_sleep_ms=0",
	)
	process, err := child.Start(cmd)
	must(t, "starting a child process", err)

	c := &peerProcess{process: process, reports: make(chan string, 8), done: make(chan struct{})}
	go c.collect()
	t.Cleanup(func() {
		_ = process.Signal(os.Kill) // It has usually ended already.
		<-c.done
		if t.Failed() {
			t.Logf("child %q ended with %v, and printed:\n%s", r, cmd.ProcessState, &c.output)
		}
	})
	return c
}

// collect reads what the child prints, until it ends.
func (c *peerProcess) collect() {
	lines := bufio.NewReader(c.process)
	for {
		line, err := lines.ReadString('\n')
		c.output.WriteString(line)
		if _, text, ok := strings.Cut(line, reportPrefix); ok {
			c.reports <- strings.TrimSpace(text)
		}
		if err != nil {
			break
		}
	}
	close(c.reports)
	_ = c.process.Wait() // first, because a child exits cleanly when Close ends its input
	c.err = c.process.Close()
	close(c.done)
}

// report is how a child tells its parent that it has reached some point.
func report(text string) {
	fmt.Println(reportPrefix + text)
}

func (c *peerProcess) nextReport(t *testing.T) string {
	t.Helper()
	select {
	case text, ok := <-c.reports:
		if !ok {
			t.Fatal("the child ended early")
		}
		return text
	case <-time.After(watchdog):
		t.Fatalf("waited %v for the child to report", watchdog)
		return ""
	}
}

func (c *peerProcess) wait(t *testing.T) {
	t.Helper()
	select {
	case <-c.done:
	// The child's own watchdog goes first, because it can say what is stuck.
	case <-time.After(watchdog + watchdog/4):
		t.Fatal("the child did not end")
	}
}

// exits wants the child to play its role to the end. A clean exit is not proof
// of that: a binary that finds no test to run exits cleanly too.
func (c *peerProcess) exits(t *testing.T) {
	t.Helper()
	c.wait(t)
	must(t, "the child", c.err)
	if text := c.nextReport(t); text != finished {
		t.Fatalf("the child reported %q, want %q", text, finished)
	}
}

func (c *peerProcess) kill(t *testing.T) {
	t.Helper()
	must(t, "killing the child", c.process.Signal(os.Kill))
	c.wait(t)
}

// suspend returns once every thread of the child has stopped.
func (c *peerProcess) suspend(t *testing.T) (resume func()) {
	t.Helper()
	start("stopping the child", func() (int, error) { return 0, c.process.Stop() }).succeeds(t)
	return func() { must(t, "SIGCONT", c.process.Continue()) }
}

package nettest

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

const (
	roleVariable    = "NETTEST_CHILD_ROLE"
	addressVariable = "NETTEST_CHILD_ADDRESS" // where to dial; if empty, the child listens

	// reportPrefix tells a child's reports from whatever else it prints.
	reportPrefix = "nettest child reports: "
)

// A child is the parent's handle on a second process.
type child struct {
	process *os.Process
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
func (nw network) spawn(t *testing.T, r role, address string) *child {
	t.Helper()
	binary, err := os.Executable()
	must(t, "finding the test binary", err)
	cmd := exec.Command(binary, "-test.run="+runPattern(nw.caller))
	cmd.Env = append(os.Environ(),
		roleVariable+"="+string(r),
		addressVariable+"="+address,
		// The race detector would otherwise delay each exit by a second.
		"GORACE="+os.Getenv("GORACE")+" atexit_sleep_ms=0",
	)
	cmd.SysProcAttr = childAttributes()

	c := &child{reports: make(chan string, 8), done: make(chan struct{})}
	started := make(chan error)
	go c.supervise(cmd, started)
	must(t, "starting a child process", <-started)
	t.Cleanup(func() {
		_ = c.process.Kill() // It has usually ended already.
		<-c.done
		if t.Failed() {
			t.Logf("child %q ended with %v, and printed:\n%s", r, cmd.ProcessState, &c.output)
		}
	})
	return c
}

// supervise starts cmd and collects what it prints until it ends.
func (c *child) supervise(cmd *exec.Cmd, started chan<- error) {
	// Linux sends the parent-death signal when the starting thread ends, so no
	// other goroutine may get the chance to end this one.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	// The child takes the end of its input for the end of its parent.
	_, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = cmd.Start()
	}
	c.process = cmd.Process
	started <- err
	if err != nil {
		return
	}

	lines := bufio.NewReader(out)
	for err == nil {
		var line string
		line, err = lines.ReadString('\n')
		c.output.WriteString(line)
		if _, text, ok := strings.Cut(line, reportPrefix); ok {
			c.reports <- strings.TrimSpace(text)
		}
	}
	close(c.reports)
	c.err = cmd.Wait()
	close(c.done)
}

// report is how a child tells its parent that it has reached some point.
func report(text string) {
	fmt.Println(reportPrefix + text)
}

func (c *child) nextReport(t *testing.T) string {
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

func (c *child) wait(t *testing.T) {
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
func (c *child) exits(t *testing.T) {
	t.Helper()
	c.wait(t)
	must(t, "the child", c.err)
	if text := c.nextReport(t); text != finished {
		t.Fatalf("the child reported %q, want %q", text, finished)
	}
}

func (c *child) kill(t *testing.T) {
	t.Helper()
	must(t, "killing the child", c.process.Kill())
	c.wait(t)
}

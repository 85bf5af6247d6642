package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/sys/child"
)

// patience bounds each wait for a process, beyond the time that it is told to take.
const patience = 30 * time.Second

// A process is a server or a client, with l5net's log turned on.
type process struct {
	*child.Process
	name   string
	found  chan string   // what follows the marker, in each line that has it
	ended  chan struct{} // closed at the end of the output
	output []string      // standard output and error; valid once ended is closed
}

// start runs a program that signals its progress by lines with the marker in them.
func start(marker, path string, args ...string) (*process, error) {
	cmd := exec.Command(path, args...)
	cmd.Env = append(os.Environ(), "L5NET_DEBUG=1")
	started, err := child.Start(cmd)
	if err != nil {
		return nil, err
	}
	p := &process{Process: started, name: path, found: make(chan string, 1), ended: make(chan struct{})}
	go p.readOutput(marker)
	return p, nil
}

func (p *process) readOutput(marker string) {
	defer close(p.ended)
	for lines := bufio.NewScanner(p); lines.Scan(); {
		p.output = append(p.output, lines.Text())
		if _, rest, ok := strings.Cut(lines.Text(), marker); ok {
			select {
			case p.found <- rest:
			default: // nobody awaits a repeat
			}
		}
	}
}

// await returns what follows the next marker.
func (p *process) await(limit time.Duration) (string, error) {
	select {
	case rest := <-p.found:
		return rest, nil
	case <-p.ended:
		return "", p.fail("ended early")
	case <-time.After(limit):
		return "", p.fail("gave no answer in " + limit.String())
	}
}

// ask gives a client a command that takes the duration, and returns its answer.
func (p *process) ask(command string, duration time.Duration) (string, error) {
	if _, err := io.WriteString(p, command+"\n"); err != nil {
		return "", p.fail("ended early")
	}
	return p.await(duration + patience)
}

// stop ends p as a service manager would. Its exit status says nothing, since
// some programs raise the signal again once they have shut down.
func (p *process) stop() error {
	if p.Signal(syscall.SIGTERM) != nil {
		return p.fail("ended early")
	}
	select {
	case <-p.ended:
		_ = p.Close()
		return nil
	case <-time.After(patience):
		return p.fail("did not shut down")
	}
}

// fail kills p, and returns an error with its last lines.
func (p *process) fail(what string) error {
	_ = p.Signal(os.Kill)
	<-p.ended
	last := p.output[max(0, len(p.output)-20):]
	return errors.Join(fmt.Errorf("%s %s:\n\t%s", p.name, what, strings.Join(last, "\n\t")), p.Close())
}

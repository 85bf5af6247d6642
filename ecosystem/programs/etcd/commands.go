package main

// The modules under ecosystem/programs depend on nothing of ours, so each has a
// copy of this file. A test in internal/tools/programs keeps the copies equal.

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const maxCallers = 32

// A call makes one request and checks the reply. Each caller has one call under
// way at a time.
type call func(caller int) error

// main connects to the address in its argument, and obeys a command on each line
// of its input:
//
//	resume                      waits out the server's restart
//	CALL CALLERS NANOSECONDS    repeats a call
//
// It answers each with "done:", and the second kind with the calls per second too.
func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: client HOST:PORT")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(addr string) error {
	c, err := connect(addr)
	if err != nil {
		return err
	}
	defer c.close()
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		if err := obey(c, commands.Text()); err != nil {
			return fmt.Errorf("%s: %w", commands.Text(), err)
		}
	}
	return nil
}

func obey(c *client, command string) error {
	if command == "resume" {
		if err := c.resume(); err != nil {
			return err
		}
		fmt.Println("done:")
		return nil
	}
	var name string
	var callers int
	var duration time.Duration
	if _, err := fmt.Sscan(command, &name, &callers, &duration); err != nil {
		return err
	}
	do, ok := c.calls()[name]
	if !ok || callers < 1 || callers > maxCallers {
		return errors.New("no such call, or callers out of range")
	}
	rate, err := repeat(do, callers, duration)
	if err != nil {
		return err
	}
	fmt.Println("done:", rate)
	return nil
}

// repeat returns the calls per second. Every caller makes at least one.
func repeat(do call, callers int, duration time.Duration) (float64, error) {
	var group sync.WaitGroup
	var total atomic.Int64
	errs := make([]error, callers)
	start := time.Now()
	for caller := range callers {
		group.Go(func() {
			var calls int64
			var err error
			for ; err == nil && (calls == 0 || time.Since(start) < duration); calls++ {
				err = do(caller)
			}
			total.Add(calls)
			errs[caller] = err
		})
	}
	group.Wait()
	return float64(total.Load()) / time.Since(start).Seconds(), errors.Join(errs...)
}

var payloads atomic.Int64

// newPayload returns 64 bytes that it has not returned before.
func newPayload() []byte { return fmt.Appendf(nil, "%064d", payloads.Add(1)) }

package bench

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/sys/mono"
)

// timeEvery is how many messages go by for each that is timed. Reading the
// clock for all of them would add a tenth to the shortest round trips. It is
// prime, so that it keeps in step with no cycle of the ring or the scheduler.
const timeEvery = 7

// drive runs the clients side by side. If every is set, they send one message
// in each such interval between them.
func drive(clients []Client, spec Spec, every time.Duration) (Result, error) {
	var running sync.WaitGroup
	var failed firstError
	start := make(chan struct{})
	all := newLoops(clients, spec)
	for i := range all.each {
		l := &all.each[i]
		running.Go(func() {
			<-start
			var err error
			if every > 0 {
				err = l.paced(every*time.Duration(i+1), every*time.Duration(len(clients)))
			} else {
				err = l.flatOut()
			}
			if err == nil {
				err = l.client.Finish()
			}
			if failed.set(err); err != nil {
				all.over.Store(true)
			}
		})
	}
	return all.measure(func() error {
		close(start)
		running.Wait()
		return failed.err
	})
}

// loops is all clients' parts of a run.
type loops struct {
	spec Spec
	each []loop
	over atomic.Bool
}

func newLoops(clients []Client, spec Spec) *loops {
	all := &loops{spec: spec, each: make([]loop, len(clients))}
	for i, c := range clients {
		all.each[i] = loop{client: c, limit: int64(spec.Messages), over: &all.over, latency: Histogram{}}
	}
	return all
}

// measure calls run, which must return only when every loop has ended.
func (all *loops) measure(run func() error) (Result, error) {
	total := newResult(all.spec)
	cgo, cpu, began := runtime.NumCgoCall(), usedCPU(), time.Now()
	if all.spec.Duration > 0 {
		defer time.AfterFunc(all.spec.Duration, func() { all.over.Store(true) }).Stop()
	}
	err := run()
	elapsed, cpu := time.Since(began), usedCPU().minus(cpu)
	for i := range all.each {
		l := &all.each[i]
		total.merge(Result{Done: l.done, Least: l.done, Latency: l.latency, Began: began, Elapsed: elapsed})
	}
	total.ClientCPU, total.ClientCgoCalls = cpu, runtime.NumCgoCall()-cgo
	return total, err
}

// A loop is one client's part of a run.
type loop struct {
	client  Client
	limit   int64 // of messages, or 0
	over    *atomic.Bool
	done    int64
	latency Histogram
	_       [128]byte // keeps neighbours off each other's cache lines
}

// more is true at first, so that even the shortest run has a rate.
func (l *loop) more() bool {
	return l.done == 0 || !l.over.Load() && (l.limit == 0 || l.done < l.limit)
}

func (l *loop) flatOut() (err error) {
	for ; err == nil && l.more(); l.done++ {
		if l.done%timeEvery != 0 {
			err = l.client.Do(uint64(l.done + 1))
			continue
		}
		err = l.timed()
	}
	return err
}

// timed sends the next message, and records its latency.
func (l *loop) timed() error {
	began := mono.Now()
	err := l.client.Do(uint64(l.done + 1))
	l.latency.Add(mono.Now() - began)
	return err
}

// paced takes each latency from the time at which the message was due, so that
// a stall counts against every message that it holds up.
func (l *loop) paced(first, interval time.Duration) error {
	clock, err := newAlarm()
	if err != nil {
		return err
	}
	defer clock.close()
	for due := mono.Now() + first; err == nil && l.more(); due, l.done = due+interval, l.done+1 {
		if wait := due - mono.Now(); wait > 0 {
			clock.sleep(wait)
		}
		err = l.client.Do(uint64(l.done + 1))
		l.latency.Add(mono.Now() - due)
	}
	return err
}

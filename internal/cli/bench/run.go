package bench

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"
)

// A Result is what one run measured.
type Result struct {
	Spec
	Done    int64 // messages, on all connections
	Least   int64 // messages on the connection that had the fewest
	Elapsed time.Duration
	Latency Histogram

	// Began is the wall-clock time of the start, which processes share.
	Began time.Time

	ClientCPU, ServerCPU CPU
	ClientCgoCalls       int64
	Server               Holdings // at the end

	// Upgrades includes the dials of the warm-up. Compare adds up all rounds', so
	// that the median hides no fallback.
	Upgrades Upgrades

	// WorstRate is the lowest rate of all rounds. Only Compare sets it.
	WorstRate float64
}

func newResult(s Spec) Result { return Result{Spec: s, Latency: Histogram{}, Least: -1} }

// merge adds a run that went on beside r.
func (r *Result) merge(o Result) {
	if r.Least < 0 {
		r.Least, r.Began = o.Least, o.Began
	}
	ended := slices.MaxFunc([]time.Time{r.Began.Add(r.Elapsed), o.Began.Add(o.Elapsed)}, time.Time.Compare)
	r.Began = slices.MinFunc([]time.Time{r.Began, o.Began}, time.Time.Compare)
	r.Elapsed = ended.Sub(r.Began)
	r.Done, r.Least = r.Done+o.Done, min(r.Least, o.Least)
	r.Upgrades = r.Upgrades.plus(o.Upgrades)
	r.ClientCgoCalls += o.ClientCgoCalls
	r.Latency.merge(o.Latency)
	r.ClientCPU = r.ClientCPU.plus(o.ClientCPU)
}

// append adds a run that followed r, without the time between them.
func (r *Result) append(o Result) {
	r.Done, r.Least, r.Elapsed = r.Done+o.Done, r.Least+o.Least, r.Elapsed+o.Elapsed
	r.Upgrades = r.Upgrades.plus(o.Upgrades)
	r.ClientCgoCalls += o.ClientCgoCalls
	r.Latency.merge(o.Latency)
	r.ClientCPU = r.ClientCPU.plus(o.ClientCPU)
}

// Rate returns messages a second.
func (r Result) Rate() float64 { return float64(r.Done) / r.Elapsed.Seconds() }

func byRate(a, b Result) int { return cmp.Compare(a.Rate(), b.Rate()) }

// CPUPerMessage returns what the client and the server together used for each.
func (r Result) CPUPerMessage() time.Duration {
	return r.ClientCPU.plus(r.ServerCPU).Total() / time.Duration(max(r.Done, 1))
}

// Compare runs specs in turn, round after round, so that a change in the machine's
// load affects all alike. It returns the median round of each: by rate or, where
// the rate is fixed, by CPU.
func Compare(specs []Spec, rounds int, run func(s Spec, round int) (Result, error)) ([]Result, error) {
	all := make([][]Result, len(specs))
	for round := range rounds {
		for i, spec := range specs {
			r, err := run(spec, round+1)
			if err != nil {
				return nil, err
			}
			all[i] = append(all[i], r)
		}
	}
	medians := make([]Result, len(specs))
	for i, results := range all {
		slices.SortFunc(results, func(a, b Result) int {
			if Workloads[a.Workload].Every > 0 {
				return cmp.Compare(b.ClientCPU.plus(b.ServerCPU).Total(), a.ClientCPU.plus(a.ServerCPU).Total())
			}
			return byRate(a, b)
		})
		medians[i] = results[(rounds-1)/2]
		medians[i].WorstRate = slices.MinFunc(results, byRate).Rate()
		medians[i].Upgrades = Upgrades{}
		for _, r := range results {
			medians[i].Upgrades = medians[i].Upgrades.plus(r.Upgrades)
		}
	}
	return medians, nil
}

// Run runs spec against the server.
func (s *Server) Run(spec Spec) (Result, error) {
	if Workloads[spec.Workload].Bystander {
		return s.runBystander(spec)
	}
	return s.hold(spec, func(run runner) (Result, error) {
		before, err := s.ask("usage", spec)
		if err != nil {
			return Result{}, err
		}
		r, err := run()
		if err != nil {
			return r, err
		}
		after, err := s.ask("usage", spec)
		r.ServerCPU, r.Server = after.CPU.minus(before.CPU), after.Holdings
		return r, err
	})
}

// runBystander measures one plain TCP connection, while spec's connections
// play ping-pong between the same two processes.
func (s *Server) runBystander(spec Spec) (Result, error) {
	second, err := Connect(s.control.RemoteAddr().String())
	if err != nil {
		return Result{}, err
	}
	defer second.Close()
	busy, plain := spec, spec
	busy.Workload, plain.Workload, plain.Transport, plain.Conns = "ping", "ping", "tcp", 1
	r, err := second.hold(busy, func(runBusy runner) (Result, error) {
		return s.hold(plain, func(run runner) (Result, error) {
			var load Result
			failed := make(chan error)
			go func() {
				var err error
				load, err = runBusy()
				failed <- err
			}()
			r, err := run()
			err = cmp.Or(<-failed, err)
			r.Upgrades = load.Upgrades
			return r, err
		})
	})
	r.Spec = spec
	return r, err
}

// A runner runs clients that are ready.
type runner func() (Result, error)

// hold opens spec's clients, sends one message on each, and calls use.
func (s *Server) hold(spec Spec, use func(runner) (Result, error)) (r Result, err error) {
	opened, err := s.ask("open", spec)
	if err == nil {
		err = checkUpgrade(spec, opened.Address)
		switch w := Workloads[spec.Workload]; {
		case err != nil:
		case w.withClients != nil:
			r, err = w.withClients(spec, opened.Address, use)
		case w.Processes > 0:
			r, err = withClientGroup(spec, opened.Address, min(w.Processes, spec.Conns), use)
		default:
			r, err = withClients(spec, opened.Address, use)
		}
		// The server's own complaint says more than the EOF that it caused.
		_, closeErr := s.ask("close", spec)
		if err != nil && closeErr != nil {
			err = fmt.Errorf("%w (%w)", err, closeErr)
		}
		err = cmp.Or(err, closeErr)
	}
	if err != nil {
		err = fmt.Errorf("%s on %s: %w", spec.Workload, spec.Transport, err)
	}
	return r, err
}

func withClients(spec Spec, address string, use func(runner) (Result, error)) (Result, error) {
	w, t, err := spec.resolve()
	if err != nil {
		return Result{}, err
	}
	d := dialer{transport: t, address: address}
	clients := make([]Client, spec.Conns)
	for i := range clients {
		c, err := w.Open(d.dial, spec)
		if err != nil {
			return Result{}, err
		}
		defer c.Close()
		if err := c.Do(0); err != nil {
			return Result{}, err
		}
		if err := c.Finish(); err != nil {
			return Result{}, err
		}
		clients[i] = c
	}
	if w.Background != nil {
		extra, err := w.Background(d.dial)
		if err != nil {
			return Result{}, err
		}
		defer extra.Close()
	}
	runtime.GC() // so that no run pays for the one before
	return use(func() (Result, error) { return d.counted(drive(clients, spec, w.Every)) })
}

package bench

import (
	"encoding/json"
	"errors"
	"os"
)

// A crowd is a run's clients, spread over processes. Each gets a job, answers
// when its connections are open, gets the word to go, and answers again.
type crowd []*child

type job struct {
	Spec    Spec
	Address string
}

type answer struct {
	Result Result
	Error  string
}

func withCrowd(spec Spec, address string, processes int, use func(runner) (Result, error)) (Result, error) {
	var all crowd
	for i := range processes {
		c, err := startChild("client")
		if err != nil {
			return Result{}, err
		}
		defer c.stop() //nolint:errcheck // its answers have said what went wrong
		all = append(all, c)
		share := spec
		share.Conns = (spec.Conns + i) / processes
		if err := json.NewEncoder(c.stdin).Encode(job{share, address}); err != nil {
			return Result{}, err
		}
	}
	if _, err := all.collect(spec); err != nil {
		return Result{}, err
	}
	return use(func() (Result, error) {
		for _, c := range all {
			if err := json.NewEncoder(c.stdin).Encode(job{}); err != nil {
				return Result{}, err
			}
		}
		return all.collect(spec)
	})
}

func (all crowd) collect(spec Spec) (Result, error) {
	total := newResult(spec)
	for _, c := range all {
		var a answer
		if err := c.said.Decode(&a); err != nil {
			return total, err
		}
		if a.Error != "" {
			return total, errors.New(a.Error)
		}
		total.merge(a.Result)
	}
	return total, nil
}

func clientForParent() error {
	orders, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var j job
	if err := orders.Decode(&j); err != nil {
		return err
	}
	r, err := withClients(j.Spec, j.Address, func(run runner) (Result, error) {
		if answers.Encode(answer{}) != nil || orders.Decode(new(job)) != nil {
			os.Exit(0) // the parent has given up, and says why
		}
		return run()
	})
	a := answer{Result: r}
	if err != nil {
		a.Error = err.Error()
	}
	return answers.Encode(a)
}

package bench

import (
	"encoding/json"
	"errors"
	"os"

	"github.com/l5net/l5/internal/sys/child"
)

// A clientGroup is a run's clients, spread over processes. Each process gets a
// job, answers when its connections are open, gets an empty job as the signal to
// start, and answers with its result.
type clientGroup []*process

type job struct {
	Spec    Spec
	Address string
}

type answer struct {
	Result Result
	Error  string
}

func newAnswer(r Result, err error) answer {
	if err != nil {
		return answer{r, err.Error()}
	}
	return answer{Result: r}
}

func withClientGroup(spec Spec, address string, processes int, use func(runner) (Result, error)) (Result, error) {
	var all clientGroup
	for i := range processes {
		p, err := startProcess("client")
		if err != nil {
			return Result{}, err
		}
		defer p.Close() // its answers have said what went wrong
		all = append(all, p)
		share := spec
		share.Conns = (spec.Conns + i) / processes
		if err := json.NewEncoder(p).Encode(job{share, address}); err != nil {
			return Result{}, err
		}
	}
	if _, err := all.collect(spec); err != nil {
		return Result{}, err
	}
	return use(func() (Result, error) {
		for _, p := range all {
			if err := json.NewEncoder(p).Encode(job{}); err != nil {
				return Result{}, err
			}
		}
		return all.collect(spec)
	})
}

func (all clientGroup) collect(spec Spec) (Result, error) {
	total := newResult(spec)
	for _, p := range all {
		var a answer
		if err := p.replies.Decode(&a); err != nil {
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
	orders, answers := json.NewDecoder(child.Parent{}), json.NewEncoder(child.Parent{})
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
	return answers.Encode(newAnswer(r, err))
}

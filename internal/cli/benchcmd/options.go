package benchcmd

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/l5net/l5/internal/cli/bench"
)

type options struct {
	workloads, transports []string
	sizes, conns          []int
	duration              time.Duration
	rounds                int
	serve, connect        string
	beside                otherBuild
}

func parse(args []string, help io.Writer) (*options, error) {
	o := new(options)
	workloads, transports := slices.Sorted(maps.Keys(bench.Workloads)), slices.Sorted(maps.Keys(bench.Transports))
	flags := flag.NewFlagSet("l5 bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("transports", "a `list` of "+strings.Join(transports, ", ")+
		"\n(default tcp,unix,floor,shm; with a server on another host, tcp,rdma)", func(list string) error {
		return addNames(&o.transports, list, "transport", transports)
	})
	flags.Func("sizes", "a `list` of message sizes in bytes, such as 64,4KiB,1M (default: each workload's own)",
		func(list string) error { return addNumbers(&o.sizes, list, bench.MaxSize) })
	flags.Func("conns", "a `list` of numbers of connections (default: each workload's own)",
		func(list string) error { return addNumbers(&o.conns, list, bench.MaxConns) })
	flags.DurationVar(&o.duration, "duration", 500*time.Millisecond, "the length of one round on one transport")
	flags.IntVar(&o.rounds, "rounds", 3, "how often the transports take turns; the median round is reported")
	flags.StringVar(&o.serve, "serve", "", "only serve, at this `address`, to anyone who can reach it")
	flags.StringVar(&o.connect, "connect", "", "use the server at this `address` instead of starting one")
	flags.StringVar(&o.beside.path, "beside", "", "give the l5 binary at this `path` a turn after each of ours that it can run, as TRANSPORT"+besideSuffix)

	// Flags may follow workloads too.
	for ; ; args = flags.Args()[1:] {
		err := flags.Parse(args)
		if errors.Is(err, flag.ErrHelp) {
			describe(help, flags, workloads)
		}
		if err == nil && flags.NArg() > 0 {
			err = addNames(&o.workloads, flags.Arg(0), "workload", workloads)
		}
		if err != nil {
			return nil, err
		}
		if flags.NArg() == 0 {
			break
		}
	}
	switch {
	case o.duration <= 0 || o.rounds <= 0:
		return nil, errors.New("-duration and -rounds must be above 0")
	case o.serve != "" && o.connect != "":
		return nil, errors.New("give -serve to one end and -connect to the other, not both to one")
	case o.beside.path != "" && o.serve+o.connect != "":
		return nil, errors.New("-beside starts its own server, so it cannot go with -serve or -connect")
	case o.workloads == nil:
		o.workloads = workloads
	}
	return o, nil
}

func describe(w io.Writer, flags *flag.FlagSet, workloads []string) {
	fmt.Fprint(w, "usage: l5 bench [flags] [WORKLOAD...]\n\nPrints a table on a terminal, and CSV elsewhere.\n\nWorkloads (default: all):\n")
	for _, name := range workloads {
		fmt.Fprintf(w, "  %-11s %s\n", name, bench.Workloads[name].About)
	}
	fmt.Fprint(w, "\nFlags:\n")
	flags.SetOutput(w)
	flags.PrintDefaults()
}

func split(list string) ([]string, error) {
	items := strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' })
	if len(items) == 0 {
		return nil, errors.New("the list is empty")
	}
	return items, nil
}

func addNames(to *[]string, list, what string, known []string) error {
	items, err := split(list)
	for _, item := range items {
		if !slices.Contains(known, item) {
			return fmt.Errorf("unknown %s %q; known: %s", what, item, strings.Join(known, ", "))
		}
		if !slices.Contains(*to, item) {
			*to = append(*to, item)
		}
	}
	return err
}

var units = map[string]int{"": 1, "b": 1, "k": 1 << 10, "kb": 1 << 10, "kib": 1 << 10, "m": 1 << 20, "mb": 1 << 20, "mib": 1 << 20}

func addNumbers(to *[]int, list string, most int) error {
	items, err := split(list)
	for _, item := range items {
		digits := strings.TrimRight(item, "kmib")
		unit := units[item[len(digits):]]
		n, err := strconv.Atoi(digits)
		if err != nil || unit == 0 || n < 1 || n > most/unit {
			return fmt.Errorf("%q is not a number from 1 to %d", item, most)
		}
		*to = append(*to, n*unit)
	}
	return err
}

// cases returns the groups of runs that are compared with each other.
func (o *options) cases() (all [][]bench.Spec) {
	for _, name := range o.workloads {
		w := bench.Workloads[name]
		sizes, conns := w.Sizes, w.Conns
		if o.sizes != nil && !w.FixedSize {
			sizes = o.sizes
		}
		if o.conns != nil {
			conns = o.conns
		}
		for _, size := range sizes {
			for _, n := range conns {
				var specs []bench.Spec
				for _, t := range o.transports {
					if !w.RunsOn(t) {
						continue
					}
					spec := bench.Spec{Workload: name, Transport: t, Size: size, Conns: n, Duration: o.duration}
					specs = append(specs, spec)
					if o.beside.knows(name, t) {
						spec.Transport += besideSuffix
						specs = append(specs, spec)
					}
				}
				if specs != nil {
					all = append(all, specs)
				}
			}
		}
	}
	return all
}

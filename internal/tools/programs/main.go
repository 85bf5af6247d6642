// Command programs builds other people's servers and clients, unmodified, with
// "go build" and with "l5 go build". It runs every pairing of the two builds on
// loopback, checks the transport and the data across a restart of the server, and
// reports the rates. Run it in the module's root. It leaves its builds in
// bin/programs.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("programs: ")
	names := flag.String("programs", "nats,etcd", "the programs to run")
	rounds := flag.Int("rounds", 3, "how often the builds take turns; the median round is reported")
	duration := flag.Duration("duration", time.Second, "how long each load runs in a round")
	flag.Parse()
	if flag.NArg() > 0 || *rounds < 1 || *duration <= 0 {
		log.Fatal("want no arguments, and -rounds and -duration above 0")
	}
	chosen, err := choosePrograms(strings.Split(*names, ","))
	if err != nil {
		log.Fatal(err)
	}
	if err := buildL5(); err != nil {
		log.Fatal(err)
	}
	for _, p := range chosen {
		if err := run(p, *rounds, *duration); err != nil {
			log.Fatalf("%s: %v", p.name, err)
		}
	}
}

func run(p program, rounds int, duration time.Duration) error {
	order := []build{plain, l5}
	for _, b := range order {
		if err := b.compile(p); err != nil {
			return err
		}
	}
	for _, mixed := range []pair{{p, l5, plain}, {p, plain, l5}} {
		if _, err := mixed.trial(checkDuration); err != nil {
			return fmt.Errorf("%v: %w", mixed, err)
		}
		fmt.Printf("ok  %s: %v, on %s\n", p.name, mixed, mixed.transport())
	}
	results := map[build][]rates{}
	for round := range rounds {
		for _, b := range order {
			same := pair{p, b, b}
			r, err := same.trial(duration)
			if err != nil {
				return fmt.Errorf("%v: %w", same, err)
			}
			results[b] = append(results[b], r)
			if round == rounds-1 {
				fmt.Printf("ok  %s: %v, on %s\n", p.name, same, same.transport())
			}
		}
		slices.Reverse(order) // so that a drift in the machine's speed favors neither
	}
	return report(os.Stdout, p, results)
}

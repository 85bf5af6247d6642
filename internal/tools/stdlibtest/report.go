package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// minShare is the least percentage of connections on shared memory. Some tests
// close a listener, or give up, in the middle of a dial.
const minShare = 99

// An event is a line of "go test -json".
type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

// reportTests prints the output of what failed, and counts tests and subtests. It
// returns how many of the dials that l5net logged had each outcome.
func reportTests(w io.Writer, events io.Reader) (dials map[string]int, err error) {
	type id struct{ pkg, test string }
	running := map[id][]string{}
	counts, dials := map[string]int{}, map[string]int{}
	for decoder := json.NewDecoder(events); ; {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return dials, err
		}
		test := id{e.Package, e.Test}
		switch e.Action {
		case "build-output":
			fmt.Fprint(w, e.Output)
		case "output":
			if !strings.Contains(e.Output, `msg="l5net: `) {
				running[test] = append(running[test], e.Output)
			} else if _, outcome, _ := strings.Cut(e.Output, " transport="); strings.Contains(e.Output, " op=dial ") {
				dials[strings.TrimSpace(outcome)]++
			}
		case "pass", "skip", "fail":
			if e.Action == "fail" {
				fmt.Fprint(w, strings.Join(running[test], ""))
			}
			delete(running, test)
			if e.Test == "" {
				fmt.Fprintf(w, "%s: %s in %.1f s\n", e.Package, e.Action, e.Elapsed)
				continue
			}
			counts[e.Action]++
			if e.Action == "skip" {
				fmt.Fprintf(w, "skipped itself: %s\n", e.Test)
			}
		}
	}
	for _, output := range running { // a panic or a time-out cut these short
		fmt.Fprint(w, strings.Join(output, ""))
	}
	fmt.Fprintf(w, "tests and subtests: %d passed, %d failed, %d skipped themselves\n",
		counts["pass"], counts["fail"], counts["skip"])
	return dials, nil
}

// reportDials fails unless counts shows that the tests ran on shared memory.
func reportDials(w io.Writer, counts map[string]int) error {
	total := 0
	for _, n := range counts {
		total += n
	}
	if total == 0 {
		return errors.New("no dial went through l5net")
	}
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(w, "%7d %s\n", counts[outcome], outcome)
	}
	share := 100 * float64(counts["shm"]) / float64(total)
	fmt.Fprintf(w, "%.2f%% of %d connections were on shared memory\n", share, total)
	if share < minShare {
		return fmt.Errorf("under %d%% of the connections were on shared memory", minShare)
	}
	return nil
}

package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// report prints each load's median rate in both builds, and the range of its rounds.
func report(w io.Writer, p program, results map[build][]rates) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%s\tcallers\tplain, calls/s\trange\tl5, calls/s\trange\tl5/plain\t\n", p.name)
	for _, l := range p.loads {
		fmt.Fprintf(table, "%s\t%d\t", l.call, l.callers)
		medians := map[build]float64{}
		for _, b := range []build{plain, l5} {
			var rounds []float64
			for _, r := range results[b] {
				rounds = append(rounds, r[l])
			}
			slices.Sort(rounds)
			medians[b] = rounds[(len(rounds)-1)/2]
			fmt.Fprintf(table, "%.0f\t%.0f-%.0f\t", medians[b], rounds[0], rounds[len(rounds)-1])
		}
		fmt.Fprintf(table, "%.2fx\t\n", medians[l5]/medians[plain])
	}
	return table.Flush()
}

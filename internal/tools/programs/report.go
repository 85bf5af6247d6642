package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// report prints each load's median rate in both builds, and the range of its rounds.
// The ratio is the median of each round's, which a drift in the machine's speed moves least.
func report(w io.Writer, p program, results map[build][]rates) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%s\tcallers\tplain, calls/s\trange\tl5, calls/s\trange\tl5/plain\t\n", p.name)
	for _, l := range p.loads {
		var plainRates, l5Rates, ratios []float64
		for round, r := range results[plain] {
			plainRates, l5Rates = append(plainRates, r[l]), append(l5Rates, results[l5][round][l])
			ratios = append(ratios, l5Rates[round]/plainRates[round])
		}
		fmt.Fprintf(table, "%s\t%d\t", l.call, l.callers)
		for _, rounds := range [][]float64{plainRates, l5Rates} {
			fmt.Fprintf(table, "%.0f\t%.0f-%.0f\t", median(rounds), slices.Min(rounds), slices.Max(rounds))
		}
		fmt.Fprintf(table, "%.2fx\t\n", median(ratios))
	}
	return table.Flush()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[(len(values)-1)/2] }

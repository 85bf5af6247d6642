// Package negotiate turns the settings into a plan for each Dial and Listen, and
// reports what came of it: to Inspect, Snapshot, the log and OnOutcome.
//
// Programs import package l5net, which has Config, Info, Outcome, Stats, Inspect
// and Snapshot under the same names. Plan is not for programs.
package negotiate

package benchcmd

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/l5net/l5/internal/cli/bench"
	"github.com/l5net/l5/internal/sys/child"
)

// besideSuffix ends the transport's name in the rows that the other build measures.
const besideSuffix = "-beside"

// An otherBuild is another binary of l5, or of ecosystem/bench. Only its command
// line and its CSV are relied on, because those stay the same between releases.
type otherBuild struct {
	path, help string
	subcommand []string // ecosystem/bench has none
}

func (b *otherBuild) bench(args ...string) (string, error) {
	var out, errs strings.Builder
	cmd := exec.Command(b.path, slices.Concat(b.subcommand, args)...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := child.Run(cmd); err != nil {
		return "", fmt.Errorf("-beside %s: %s", b.path, strings.TrimSpace(err.Error()+"\n"+errs.String()))
	}
	return out.String(), nil
}

func (b *otherBuild) readHelp() (err error) {
	for _, b.subcommand = range [][]string{{"bench"}, nil} {
		if b.help, err = b.bench("-h"); err == nil && b.knows("ping", "tcp") {
			return nil
		}
	}
	return cmp.Or(err, fmt.Errorf("-beside %s: it is not an l5 binary", b.path))
}

func (b *otherBuild) knows(workload, transport string) bool {
	words := strings.Fields(strings.ReplaceAll(b.help, ",", " "))
	return strings.Contains(b.help, "\n  "+workload+" ") && slices.Contains(words, transport)
}

// run has the other build run one round of s, with a server of its own.
func (b *otherBuild) run(s bench.Spec) (bench.Result, error) {
	out, err := b.bench("-transports", strings.TrimSuffix(s.Transport, besideSuffix), "-rounds", "1", "-duration", s.Duration.String(),
		"-sizes", strconv.Itoa(s.Size), "-conns", strconv.Itoa(s.Conns), s.Workload)
	if err != nil {
		return bench.Result{}, err
	}
	rows, err := csv.NewReader(strings.NewReader(out)).ReadAll()
	if err != nil || len(rows) != 2 || !slices.Contains(rows[0], "seconds") {
		return bench.Result{}, fmt.Errorf("-beside %s: its output is not one row of l5 bench's CSV", b.path)
	}
	return parseRow(s, rows[0], rows[1]), nil
}

// parseRow is the inverse of newCSV's row. A column that is missing counts as 0.
func parseRow(s bench.Spec, header, row []string) bench.Result {
	v := map[string]float64{}
	for i, name := range header {
		v[name], _ = strconv.ParseFloat(row[i], 64) // not all are numbers
	}
	seconds := func(name string) time.Duration { return time.Duration(v[name] * float64(time.Second)) }
	r := bench.Result{
		Spec: s, Done: int64(v["messages"]), Least: int64(v["fewest_messages"]), Elapsed: seconds("seconds"),
		Latency:        bench.Histogram{},
		ClientCPU:      bench.CPU{User: seconds("client_user_s"), System: seconds("client_sys_s")},
		ServerCPU:      bench.CPU{User: seconds("server_user_s"), System: seconds("server_sys_s")},
		ClientCgoCalls: int64(v["client_cgo_calls"]),
		Server:         bench.Holdings{LockedBytes: int64(v["server_locked_kib"]) << 10, Threads: int(v["server_threads"])},
	}
	if i := slices.Index(header, "upgraded_share"); i >= 0 && row[i] != "" {
		r.Upgrades = bench.Upgrades{Tried: wholeShare, Succeeded: int64(math.Round(v["upgraded_share"] * wholeShare))}
	}
	// Any thousand samples with these three quantiles will do.
	for name, samples := range map[string]int{"p50_us": 900, "p99_us": 95, "p999_us": 5} {
		for range samples {
			r.Latency.Add(time.Duration(v[name] * float64(time.Microsecond)))
		}
	}
	return r
}

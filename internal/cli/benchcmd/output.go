package benchcmd

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/l5net/l5/internal/cli/bench"
)

// An output prints each comparison's rows as soon as they are known.
type output struct {
	w       io.Writer
	header  string // until it has been printed
	rowText func(r bench.Result, ratio float64) string
}

func (o *output) print(results []bench.Result) error {
	tcp := slices.IndexFunc(results, func(r bench.Result) bool { return r.Transport == "tcp" })
	text := o.header
	o.header = ""
	for _, r := range results {
		var ratio float64 // 0 with no TCP to compare with
		if tcp >= 0 {
			ratio = r.Rate() / results[tcp].Rate()
		}
		text += o.rowText(r, ratio) + "\n"
	}
	_, err := io.WriteString(o.w, text)
	return err
}

func ratioText(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return strconv.FormatFloat(ratio, 'f', 2, 64)
}

// Shares are printed to one part in wholeShare.
const wholeShare = 10_000

// upgradedShare rounds down, so that a single fallback shows.
func upgradedShare(u bench.Upgrades) float64 {
	return float64(u.Succeeded*wholeShare/u.Tried) / wholeShare
}

// upgradedText prints the share that upgraded, times scale, if any was meant to.
func upgradedText(u bench.Upgrades, format string, scale float64) string {
	if u.Tried == 0 {
		return ""
	}
	return fmt.Sprintf(format, scale*upgradedShare(u))
}

// No field can hold a comma or a quote.
func newCSV(w io.Writer) *output {
	const header = "workload,transport,size,connections,messages,seconds,rate,p50_us,p99_us,p999_us," +
		"client_user_s,client_sys_s,server_user_s,server_sys_s,ratio_to_tcp,fewest_messages,client_cgo_calls," +
		"server_locked_kib,server_threads,worst_rate,cpu_us_per_message,upgraded_share\n"
	return &output{w, header, func(r bench.Result, ratio float64) string {
		micros := func(q float64) float64 { return float64(r.Latency.Quantile(q)) / float64(time.Microsecond) }
		return fmt.Sprintf("%s,%s,%d,%d,%d,%.6f,%.1f,%.3f,%.3f,%.3f,%.6f,%.6f,%.6f,%.6f,%s,%d,%d,%d,%d,%.1f,%.3f,%s",
			r.Workload, r.Transport, r.Size, r.Conns, r.Done, r.Elapsed.Seconds(), r.Rate(), micros(0.5), micros(0.99), micros(0.999),
			r.ClientCPU.User.Seconds(), r.ClientCPU.System.Seconds(), r.ServerCPU.User.Seconds(), r.ServerCPU.System.Seconds(),
			ratioText(ratio), r.Least, r.ClientCgoCalls, r.Server.LockedBytes>>10, r.Server.Threads,
			r.WorstRate, float64(r.CPUPerMessage())/float64(time.Microsecond), upgradedText(r.Upgrades, "%.4f", 1))
	}}
}

func newTable(w io.Writer) *output {
	const format = "%-11s %-19s %8v %6v %10s %8s %8s %8s %8s %7s %10s %8s"
	header := fmt.Sprintf(format, "workload", "transport", "size", "conns", "msgs/s", "p50", "p99", "p99.9", "CPU/msg", "× TCP", "worst/s", "upgraded")
	return &output{w, header + "\n", func(r bench.Result, ratio float64) string {
		whole := func(rate float64) string { return strconv.FormatFloat(rate, 'f', 0, 64) }
		return fmt.Sprintf(format, r.Workload, r.Transport, r.Size, r.Conns, whole(r.Rate()),
			short(r.Latency.Quantile(0.5)), short(r.Latency.Quantile(0.99)), short(r.Latency.Quantile(0.999)),
			short(r.CPUPerMessage()), ratioText(ratio), whole(r.WorstRate), upgradedText(r.Upgrades, "%.2f%%", 100))
	}}
}

// short returns d with three significant digits.
func short(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

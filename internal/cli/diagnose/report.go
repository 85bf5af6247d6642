package diagnose

import (
	"fmt"
	"io"
	"strings"
)

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	OK   Status = "ok"
	Warn Status = "warn" // it works, within a bound that is easy to reach
	Fail Status = "fail"
	Skip Status = "skip" // another check must pass first
)

// A Check is one line of a Report.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// A Report is what doctor prints.
type Report struct {
	Checks []Check `json:"checks"`

	// Ready says of "shm" and "rdma" whether the settings allow it and a
	// connection was made. One good port is enough, so a check can fail on a host
	// that is ready.
	Ready map[string]bool `json:"ready"`
}

// Write implements command.Report.
func (r Report) Write(stdout, _ io.Writer) error {
	_, err := io.WriteString(stdout, r.String())
	return err
}

func (r Report) String() string {
	var b strings.Builder
	for _, c := range r.Checks {
		fmt.Fprintf(&b, "%-4s  %-18s  %s", c.Status, c.Name, c.Detail)
		if c.Fix != "" {
			b.WriteString(". Fix: " + c.Fix)
		}
		b.WriteString("\n")
	}
	b.WriteString("\n")
	for _, t := range requirable {
		readiness := "ready"
		if !r.Ready[t.String()] {
			readiness = "not ready"
		}
		fmt.Fprintf(&b, "%v: %s\n", t, readiness)
	}
	return b.String()
}

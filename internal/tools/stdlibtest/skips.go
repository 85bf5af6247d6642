package main

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"
)

//go:embed skips.txt
var skipList string

//go:embed tcponly.txt
var tcpOnlyList string

type skip struct{ test, reason string }

func parseSkips(list string) ([]skip, error) {
	var skips []skip
	for line := range strings.Lines(list) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		test, reason, ok := strings.Cut(line, ": ")
		if !ok {
			return nil, fmt.Errorf("there is no reason for %s", line)
		}
		skips = append(skips, skip{test, reason})
	}
	return skips, nil
}

// skipPattern returns the value of -skip or -run that matches these tests and no others.
func skipPattern(skips []skip) string {
	var patterns []string
	for _, s := range skips {
		patterns = append(patterns, "^"+strings.NewReplacer("/", "$/^", `\*`, ".*").Replace(regexp.QuoteMeta(s.test))+"$")
	}
	return strings.Join(patterns, "|")
}

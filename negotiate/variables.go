package negotiate

import (
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/l5net/l5/internal/link"
)

// items splits a variable's value as people type it. Quotes reach the process
// from some environment files, and mean nothing here.
func items(name string) []string {
	value := os.Getenv(name)
	if value == "" { // each dial reads them all
		return nil
	}
	return strings.FieldsFunc(strings.ToLower(value), func(r rune) bool {
		return r == ',' || r == '"' || r == '\'' || unicode.IsSpace(r)
	})
}

func badVariable(name, problem, allowed string) error {
	return fmt.Errorf("l5net: %s=%q: %s; allowed: %s", name, os.Getenv(name), problem, allowed)
}

func envTransports(name string) ([]link.Transport, error) {
	if on, is := switchOf(name); on || len(items(name)) == 0 {
		return defaultTransports, nil
	} else if is {
		return []link.Transport{link.TCP}, nil
	}
	var list []link.Transport
	for _, item := range items(name) {
		t, ok := link.ParseTransport(item)
		if !ok {
			return nil, badVariable(name, fmt.Sprintf("%q is not a transport", item), allowedTransports)
		}
		list = append(list, t)
	}
	return list, nil
}

func envPeers(name string) ([]netip.Prefix, error) {
	if on, is := switchOf(name); is && !on {
		return nil, nil
	}
	var list []netip.Prefix
	for _, item := range items(name) {
		bare := strings.NewReplacer("[", "", "]", "").Replace(item)
		prefix, err := netip.ParsePrefix(bare)
		if ip, ipErr := netip.ParseAddr(bare); ipErr == nil {
			prefix, err = ip.Prefix(ip.BitLen())
		}
		if err != nil {
			return nil, badVariable(name, fmt.Sprintf("%q is not an address or a prefix", item), allowedPeers)
		}
		list = append(list, prefix)
	}
	return list, nil
}

func envDir(name string) (string, error) {
	switch on, is := switchOf(name); {
	case on:
		return "", badVariable(name, "it does not say where", "the path of a directory, or off")
	case is:
		return "", nil
	}
	return strings.Trim(os.Getenv(name), " \t\r\n\"'"), nil
}

func envSpin(name string) (time.Duration, error) {
	text := strings.Join(items(name), "")
	on, isSwitch := switchOf(name)
	if text == "" || on {
		return 0, nil
	}
	switch d, err := time.ParseDuration(text); {
	case d > 0:
		return d, nil
	case err == nil || isSwitch:
		return -1, nil
	}
	return 0, badVariable(name, "it is not a duration", "a duration such as 500us or 2ms, on, or off")
}

// envBytes takes the units of GOMEMLIMIT, Kubernetes and Docker, all as powers of 1,024.
// It returns 0 for the default.
func envBytes(name string) (int64, error) {
	text := strings.Join(items(name), "")
	if on, _ := switchOf(name); on || text == "" {
		return 0, nil
	}
	number, unit := strings.TrimSuffix(text, "b"), 1.0
	for i, prefix := range []string{"k", "m", "g", "t"} {
		if rest, found := strings.CutSuffix(strings.TrimSuffix(number, "i"), prefix); found {
			number, unit = rest, float64(int64(1)<<(10*(i+1)))
			break
		}
	}
	if n, err := strconv.ParseFloat(number, 64); err == nil && n*unit >= 1<<20 && n*unit <= 1<<60 {
		return int64(n * unit), nil
	}
	return 0, badVariable(name, "it is not a size of 1 MiB or more", "a size such as 64MiB or 2GiB")
}

func envSwitch(name string) (bool, error) {
	on, is := switchOf(name)
	if !is {
		return false, badVariable(name, "it is neither on nor off", "1, true, on, yes, 0, false, off or no")
	}
	return on, nil
}

// switchOf reports whether a variable is on or off, and whether it is either.
func switchOf(name string) (on, is bool) {
	switch strings.Join(items(name), " ") {
	case "1", "true", "on", "yes":
		return true, true
	case "", "0", "false", "off", "no", "none":
		return false, true
	}
	return false, false
}

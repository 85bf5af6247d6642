package diagnose

import (
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/negotiate"
)

const (
	transportsVariable = "L5NET_TRANSPORTS"
	peersVariable      = "L5NET_PEERS"
	dirVariable        = "L5NET_DIR"
)

// A variable is a setting. expose clears its field, so that the variable counts.
type variable struct {
	name, unset string
	expose      func(*negotiate.Config)
}

var variables = []variable{
	{transportsVariable, "shm,unix,rdma,tcp", func(c *negotiate.Config) { c.Transports = nil }},
	{peersVariable, "no peer is declared", func(c *negotiate.Config) { c.Peers = nil }},
	{dirVariable, "no directory is shared", func(c *negotiate.Config) {}},
	{"L5NET_SPIN", "100us", func(c *negotiate.Config) { c.Spin = 0 }},
	{"L5NET_DEBUG", "off", func(c *negotiate.Config) { c.Logger = nil }},
}

// insulated returns settings that take nothing from the environment, so that
// one bad variable spoils no other check.
func insulated() negotiate.Config {
	return negotiate.Config{
		Transports: []link.Transport{link.SHM, link.TCP},
		Peers:      []netip.Prefix{netip.PrefixFrom(netip.IPv6Unspecified(), 128)}, // nobody's address
		Spin:       -1,
		Logger:     slog.New(slog.DiscardHandler),
	}
}

func checkSettings() []Check {
	var checks []Check
	var known []string
	for _, v := range variables {
		checks, known = append(checks, v.check()), append(known, v.name)
	}
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(strings.ToUpper(name), "L5NET_") && !slices.Contains(known, name) {
			checks = append(checks, Check{name, Fail, "l5net has no such setting", "unset it, or rename it to one of " + strings.Join(known, ", ")})
		}
	}
	return checks
}

func (v variable) check() Check {
	value := os.Getenv(v.name)
	if value == "" {
		return Check{v.name, OK, "not set: " + v.unset, ""}
	}
	config := insulated()
	v.expose(&config)
	if _, err := negotiate.Plan(config); err != nil {
		problem, allowed, found := strings.Cut(strings.TrimPrefix(plain(err), v.name+"="), "; allowed: ")
		if !found {
			return Check{v.name, Fail, problem, "correct it, or unset it"}
		}
		return Check{v.name, Fail, problem, "unset it, or set it to " + allowed}
	}
	detail := fmt.Sprintf("%q", value)
	switch {
	case v.name == dirVariable:
		return checkDir(value)
	case v.name == transportsVariable && !slices.Contains(allowedTransports(), link.TCP):
		detail += ", which is strict: a connection that cannot upgrade fails"
	}
	return Check{v.name, OK, detail, ""}
}

// allowedTransports returns the list that the environment gives, up to TCP.
// The variable must be valid.
func allowedTransports() []link.Transport {
	var list []link.Transport
	for _, name := range strings.FieldsFunc(strings.ToLower(os.Getenv(transportsVariable)), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		t, _ := link.ParseTransport(name)
		if list = append(list, t); t == link.TCP {
			break
		}
	}
	if list == nil {
		return []link.Transport{link.SHM, link.Unix, link.RDMA, link.TCP}
	}
	return list
}

func checkAllowed(t link.Transport) Check {
	name := t.String() + ".allowed"
	if _, err := negotiate.Plan(negotiate.Config{}); err != nil {
		return Check{name, Fail, "a bad setting fails every Dial and Listen", "correct the variable that failed above"}
	}
	if !slices.Contains(allowedTransports(), t) {
		return Check{name, Fail, transportsVariable + " turns it off", fmt.Sprintf("list %v there, ahead of tcp", t)}
	}
	return Check{name, OK, "the settings allow it", ""}
}

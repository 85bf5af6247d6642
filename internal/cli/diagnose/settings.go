package diagnose

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/l5net/l5/internal/cli/command"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma/hostrdma"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/negotiate"
)

const (
	transportsVariable = "L5NET_TRANSPORTS"
	peersVariable      = "L5NET_PEERS"
	dirVariable        = "L5NET_DIR"
	devicesVariable    = "L5NET_RDMA_DEVICES"
)

// transports is the default list.
var transports = []link.Transport{link.SHM, link.Unix, link.RDMA, link.TCP}

var word = regexp.MustCompile(`\w+`)

// A variable is a setting. expose clears its field, so that the variable counts.
type variable struct {
	name, unset string
	expose      func(*negotiate.Config)
}

var variables = []variable{
	{name: disableVariable}, // it has no field, and a check of its own
	{transportsVariable, "shm,unix,rdma,tcp", func(c *negotiate.Config) { c.Transports = nil }},
	{peersVariable, "no peer is declared", func(c *negotiate.Config) { c.Peers = nil }},
	{dirVariable, "no directory is shared", func(c *negotiate.Config) { c.Dir = "" }},
	{devicesVariable, "every device is allowed", func(c *negotiate.Config) { c.RDMADevices = nil }},
	{"L5NET_RDMA_TOS", "the system's", func(c *negotiate.Config) { c.RDMATOS = 0 }},
	{"L5NET_RDMA_PIPELINE", "off", func(c *negotiate.Config) { c.RDMAPipeline = false }},
	{"L5NET_SPIN", "100us", func(c *negotiate.Config) { c.Spin = 0 }},
	{"L5NET_BUFFER_BUDGET", "an eighth of memory", func(c *negotiate.Config) { c.BufferBudget = 0 }},
	{"L5NET_DEBUG", "off", func(c *negotiate.Config) { c.Logger = nil }},
}

// explicitConfig returns settings that take nothing from the environment, so that
// one bad variable fails no other check.
func explicitConfig() negotiate.Config {
	return negotiate.Config{
		Transports:   []link.Transport{link.SHM, link.TCP},
		Peers:        []netip.Prefix{netip.PrefixFrom(netip.IPv6Unspecified(), 128)}, // nobody's address
		Dir:          os.DevNull,
		RDMADevices:  anyDevice(),
		RDMATOS:      -1,
		RDMAPipeline: true,
		Spin:         -1,
		BufferBudget: -1,
		Logger:       slog.New(slog.DiscardHandler),
	}
}

// anyDevice returns a list of devices that is valid on this host.
func anyDevice() []string {
	for _, d := range hostrdma.Provider().Devices() {
		return []string{d.Name}
	}
	return []string{"none"}
}

func checkSettings(offSwitch Check) []Check {
	checks, known := []Check{offSwitch}, []string{offSwitch.Name}
	for _, v := range variables[1:] {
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
	config := explicitConfig()
	v.expose(&config)
	if _, err := negotiate.Plan(config); err != nil {
		problem, allowed, found := strings.Cut(strings.TrimPrefix(command.Plain(err), v.name+"="), "; allowed: ")
		if !found {
			return Check{v.name, Fail, problem, "correct it, or unset it"}
		}
		return Check{v.name, Fail, problem, "unset it, or set it to " + allowed}
	}
	detail := fmt.Sprintf("%q", value)
	switch {
	case v.name == dirVariable && valueOf(v.name) != "":
		return checkDir(valueOf(v.name))
	case v.name == transportsVariable && !slices.Contains(allowedTransports(), link.TCP):
		detail += ", which is strict: a connection that cannot upgrade fails"
	}
	return Check{v.name, OK, detail, ""}
}

// valueOf returns a variable without its quotes, or nothing if it says off.
func valueOf(name string) string {
	value := strings.Trim(os.Getenv(name), " \t\r\n\"'")
	if slices.Contains([]string{"0", "false", "off", "no", "none"}, strings.Trim(strings.ToLower(value), ", ")) {
		return ""
	}
	return value
}

// allowedTransports returns the list that the environment gives, up to TCP.
// The variable must be valid.
func allowedTransports() []link.Transport {
	config := explicitConfig()
	config.Transports = nil
	if plan, err := negotiate.Plan(config); err != nil || errors.Is(plan.Obstacle(), reason.ErrDisabled) {
		return []link.Transport{link.TCP}
	}
	var list []link.Transport
	for _, name := range word.FindAllString(strings.ToLower(os.Getenv(transportsVariable)), -1) {
		if t, ok := link.ParseTransport(name); ok && !slices.Contains(list, link.TCP) {
			list = append(list, t)
		}
	}
	if list == nil { // unset, or on
		return transports
	}
	return list
}

func checkAllowed(t link.Transport, offSwitch Check) Check {
	name := t.String() + ".allowed"
	if offSwitch.Status != OK {
		return Check{name, Fail, disableVariable + " turns it off", "unset that"}
	}
	if _, err := negotiate.Plan(negotiate.Config{}); err != nil {
		return Check{name, Fail, "a bad setting fails every Dial and Listen", "correct the variable that failed above"}
	}
	if !slices.Contains(allowedTransports(), t) {
		return Check{name, Fail, transportsVariable + " turns it off", fmt.Sprintf("list %v there, ahead of tcp", t)}
	}
	return Check{name, OK, "the settings allow it", ""}
}

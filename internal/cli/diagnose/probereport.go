package diagnose

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/l5net/l5/internal/cli/command"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/l5net"
)

// A ProbeReport is what probe prints.
type ProbeReport struct {
	Local      string   `json:"local"`
	Remote     string   `json:"remote"`
	Transport  string   `json:"transport"` // "none" if the dial failed
	Device     string   `json:"device,omitempty"`
	Port       int      `json:"port,omitempty"`
	Transports []Choice `json:"transports"`
}

// A Choice says whether a transport carried the connection, or else why not.
type Choice struct {
	Transport string `json:"transport"`
	Chosen    bool   `json:"chosen"`
	Reason    string `json:"reason,omitempty"` // a short name, as "plain_peer"
	Detail    string `json:"detail,omitempty"`
}

// newProbeReport describes a dial that had the outcome o, and returned failure.
func newProbeReport(o l5net.Outcome, failure error) ProbeReport {
	r := ProbeReport{Local: o.LocalAddr.String(), Remote: o.RemoteAddr.String(), Transport: "none", Device: o.Device, Port: o.Port}
	for _, t := range transports {
		why := o.Why(t)
		if t == link.TCP && !slices.Contains(allowedTransports(), t) {
			why = reason.ErrDisabled.With(transportsVariable + " lacks tcp, so it is strict")
		} else if why == nil {
			why = failure
		}
		choice := Choice{Transport: t.String(), Chosen: why == nil}
		if choice.Chosen {
			r.Transport = t.String()
		} else {
			kind, _ := reason.Explain(why)
			choice.Reason, choice.Detail = kind.Name(), command.Plain(why)
		}
		r.Transports = append(r.Transports, choice)
	}
	return r
}

// Write implements command.Report.
func (r ProbeReport) Write(stdout, _ io.Writer) error {
	_, err := io.WriteString(stdout, r.String())
	return err
}

func (r ProbeReport) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s -> %s\n", r.Local, r.Remote)
	for _, c := range r.Transports {
		switch {
		case !c.Chosen:
			fmt.Fprintf(&b, "  %-4s  %s: %s\n", c.Transport, c.Reason, c.Detail)
		case r.Device != "":
			fmt.Fprintf(&b, "  %-4s  chosen: device %s, port %d\n", c.Transport, r.Device, r.Port)
		default:
			fmt.Fprintf(&b, "  %-4s  chosen\n", c.Transport)
		}
	}
	fmt.Fprintf(&b, "transport: %s\n", r.Transport)
	return b.String()
}

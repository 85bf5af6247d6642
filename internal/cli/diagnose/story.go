package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/l5net"
)

// A Story is what probe prints.
type Story struct {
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

// tell returns the story of a dial that had the outcome o, and returned failure.
func tell(o l5net.Outcome, failure error) Story {
	s := Story{Local: o.LocalAddr.String(), Remote: o.RemoteAddr.String(), Transport: "none", Device: o.Device, Port: o.Port}
	for _, t := range transports {
		why := o.Why(t)
		if t == link.TCP && !slices.Contains(allowedTransports(), t) {
			why = reason.ErrDisabled.With(transportsVariable + " lacks tcp, so it is strict")
		} else if why == nil {
			why = failure
		}
		choice := Choice{Transport: t.String(), Chosen: why == nil}
		if choice.Chosen {
			s.Transport = t.String()
		} else {
			kind, _ := reason.Explain(why)
			choice.Reason, choice.Detail = kind.Name(), plain(why)
		}
		s.Transports = append(s.Transports, choice)
	}
	return s
}

func (s Story) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s -> %s\n", s.Local, s.Remote)
	for _, c := range s.Transports {
		switch {
		case !c.Chosen:
			fmt.Fprintf(&b, "  %-4s  %s: %s\n", c.Transport, c.Reason, c.Detail)
		case s.Device != "":
			fmt.Fprintf(&b, "  %-4s  chosen: device %s, port %d\n", c.Transport, s.Device, s.Port)
		default:
			fmt.Fprintf(&b, "  %-4s  chosen\n", c.Transport)
		}
	}
	fmt.Fprintf(&b, "transport: %s\n", s.Transport)
	return b.String()
}

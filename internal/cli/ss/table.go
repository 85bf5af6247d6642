package ss

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"text/tabwriter"
)

const unknown = "?"

// writeTable gives each row the same number of words.
func (r *Report) writeTable(to io.Writer) error {
	buffered := bufio.NewWriter(to)
	w := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "STATE\tPID\tPROCESS\tTRANSPORT\tLOCAL\tPEER\tRECV-Q\tSEND-Q\tREAD\tWRITTEN\tDEVICE")
	for _, l := range r.Listeners {
		state := "listen"
		if l.Off {
			state = "listen-off"
		}
		fmt.Fprintf(w, "%s\t%d\t%s\t-\t%v\t-\t-\t-\t-\t-\t-\n", state, l.PID, cmp.Or(l.Process, unknown), l.Local)
	}
	for _, c := range r.Connections {
		device := "-"
		if c.Device != nil {
			device = fmt.Sprintf("%s/%d", *c.Device, *c.DevicePort)
		}
		fmt.Fprintf(w, "open\t%d\t%s\t%s\t%s\t%s\t%s\t%s\t%d\t%d\t%s\n", c.PID, cmp.Or(c.Process, unknown), c.Transport,
			cell(c.Local), cell(c.Peer), cell(c.RecvQueue), cell(c.SendQueue), c.Read, c.Written, device)
	}
	return cmp.Or(w.Flush(), buffered.Flush())
}

func cell[T uint64 | netip.AddrPort](value *T) string {
	if value == nil {
		return unknown
	}
	return fmt.Sprint(*value)
}

// Write implements command.Report.
func (r *Report) Write(stdout, stderr io.Writer) error {
	err := r.writeTable(stdout)
	for _, n := range r.Notes {
		fmt.Fprintln(stderr, "note:", n.Text) // where a pipe to grep does not lose them
	}
	return err
}

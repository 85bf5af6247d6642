package link

import (
	"errors"
	"strings"
)

// Reason is a kind of cause for staying on TCP. The values travel in the
// handshake, so they never change.
type Reason uint8

// The reasons. Package l5net documents each.
const (
	ErrHandshake Reason = iota + 1
	ErrDisabled
	ErrUnsupported
	ErrPlainPeer
	ErrNoAnswer
	ErrUntrusted
	ErrRelayed
	ErrVersion
	ErrNoCommonTransport
	ErrLimit
	ErrSystem
	ErrUnknownConn
	ErrNoCgo
	ErrNoLibrary
	ErrNoDevice
	ErrNoPath
	ErrNotLocal
	ErrDirectory
	ErrNotNeeded

	// Reasons is one more than the last.
	Reasons
)

const prefix = "l5net: "

var reasonTexts = [...]struct{ name, text string }{
	ErrHandshake:         {"handshake", "the handshake failed"},
	ErrDisabled:          {"disabled", "the settings rule it out"},
	ErrUnsupported:       {"unsupported", "no upgrade is supported here"},
	ErrPlainPeer:         {"plain_peer", "the peer did not announce l5net"},
	ErrNoAnswer:          {"no_answer", "the peer did not answer in time"},
	ErrUntrusted:         {"untrusted", "the process that answered does not own the connection"},
	ErrRelayed:           {"relayed", "a relay or address translation lies between the ends"},
	ErrVersion:           {"version", "the ends share no protocol version"},
	ErrNoCommonTransport: {"no_common_transport", "the ends share no faster transport"},
	ErrLimit:             {"limit", "a limit was reached"},
	ErrSystem:            {"system", "the system refused a resource"},
	ErrUnknownConn:       {"unknown_conn", "the connection was not made by l5net"},
	ErrNoCgo:             {"no_cgo", "RDMA needs a build with cgo"},
	ErrNoLibrary:         {"no_library", "an RDMA library is missing"},
	ErrNoDevice:          {"no_device", "there is no usable RDMA device"},
	ErrNoPath:            {"no_path", "no RDMA path leads to the peer"},
	ErrNotLocal:          {"not_local", "the peer is on another host, or in another network namespace"},
	ErrDirectory:         {"directory", "the shared directory is of no use"},
	ErrNotNeeded:         {"not_needed", "a transport listed earlier was chosen"},
}

// known maps a reason from a later release to the most general one.
func (r Reason) known() Reason {
	if r == 0 || int(r) >= len(reasonTexts) {
		return ErrHandshake
	}
	return r
}

func (r Reason) Error() string { return prefix + reasonTexts[r.known()].text }

// Name returns a short name for metrics. It never changes.
func (r Reason) Name() string { return reasonTexts[r.known()].name }

// With returns r with the particulars of one case.
func (r Reason) With(detail string) error { return &explained{reason: r.known(), detail: detail} }

// AtPeer is With for a case that the peer reported.
func (r Reason) AtPeer(detail string) error {
	if detail == "" {
		return r.With("at the peer")
	}
	return r.With("at the peer: " + detail)
}

// Because returns r with the error behind it. errors.Is matches both.
func (r Reason) Because(cause error) error {
	return &explained{reason: r.known(), detail: strings.ReplaceAll(cause.Error(), prefix, ""), cause: cause}
}

// Explain splits err into its kind and its particulars. An error with no kind
// comes from the system.
func Explain(err error) (Reason, string) {
	if e, ok := errors.AsType[*explained](err); ok {
		return e.reason, e.detail
	}
	if r, ok := errors.AsType[Reason](err); ok {
		return r, ""
	}
	return ErrSystem, err.Error()
}

// AsReason returns err if it has a kind, and otherwise gives it kind r.
func (r Reason) AsReason(err error) error {
	if _, ok := errors.AsType[Reason](err); ok {
		return err
	}
	return r.Because(err)
}

type explained struct {
	reason Reason
	detail string
	cause  error // may be nil
}

func (e *explained) Error() string { return e.reason.Error() + ": " + e.detail }

func (e *explained) Unwrap() []error {
	if e.cause == nil {
		return []error{e.reason}
	}
	return []error{e.reason, e.cause}
}

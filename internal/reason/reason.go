// Package reason says why a transport does not carry a connection. A reason is an
// error with a Kind, which errors.Is matches, and the particulars of one case.
package reason

import (
	"errors"
	"strings"
)

// A Kind is a class of reasons. The values travel in the handshake, so they never
// change.
type Kind uint8

// The kinds. Package l5net documents each.
const (
	ErrHandshake Kind = iota + 1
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

	// Kinds is one more than the last.
	Kinds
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
func (r Kind) known() Kind {
	if r == 0 || int(r) >= len(reasonTexts) {
		return ErrHandshake
	}
	return r
}

func (r Kind) Error() string { return prefix + reasonTexts[r.known()].text }

// Name returns a short name for metrics. It never changes.
func (r Kind) Name() string { return reasonTexts[r.known()].name }

// With returns r with the particulars of one case.
func (r Kind) With(detail string) error { return &explained{reason: r.known(), detail: detail} }

// AtPeer is With for a case that the peer reported.
func (r Kind) AtPeer(detail string) error {
	if detail == "" {
		return r.With("at the peer")
	}
	return r.With("at the peer: " + detail)
}

// Because returns r with the error behind it. errors.Is matches both.
func (r Kind) Because(cause error) error {
	return &explained{reason: r.known(), detail: strings.ReplaceAll(cause.Error(), prefix, ""), cause: cause}
}

// And adds a further obstacle, and its cause, to why. errors.Is matches both.
func And(why error, obstacle string, cause error) error {
	kind, detail := Explain(why)
	detail += ", and " + obstacle + ": " + strings.ReplaceAll(cause.Error(), prefix, "")
	return &explained{reason: kind, detail: detail, cause: errors.Join(why, cause)}
}

// Explain splits err into its kind and its particulars. An error with no kind
// comes from the system.
func Explain(err error) (Kind, string) {
	if e, ok := errors.AsType[*explained](err); ok {
		return e.reason, e.detail
	}
	if r, ok := errors.AsType[Kind](err); ok {
		return r, ""
	}
	return ErrSystem, err.Error()
}

// IfUnexplained returns err if it has a kind, and otherwise gives it kind r.
func (r Kind) IfUnexplained(err error) error {
	if _, ok := errors.AsType[Kind](err); ok {
		return err
	}
	return r.Because(err)
}

type explained struct {
	reason Kind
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

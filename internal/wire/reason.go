package wire

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Reason is the body of the dialer's KindRefuse, which turns down one offer,
// and of the listener's KindDecline, which leaves the connection on TCP.
type Reason struct {
	Kind   byte // a reason.Kind
	Detail string
}

// Frame encodes m as a message of kind k.
func (m Reason) Frame(k Kind) Frame {
	return frame(k, put(put(nil, 1, []byte{m.Kind}), 2, []byte(m.Within(maxValue).Detail)))
}

// Within returns m with a detail of size bytes at most. A longer one ends in an
// ellipsis, after its last whole word or, if it has none, its last whole character.
func (m Reason) Within(size int) Reason {
	const ellipsis = "..."
	if len(m.Detail) <= size {
		return m
	}
	end := size - len(ellipsis)
	if space := strings.LastIndexByte(m.Detail[:end+1], ' '); space > 0 {
		end = space
	}
	for end > 0 && !utf8.RuneStart(m.Detail[end]) {
		end--
	}
	m.Detail = strings.TrimRight(m.Detail[:end], " ,;:") + ellipsis
	return m
}

// ParseReason decodes a Reason from a message of kind k. The detail ends up in
// logs, so it comes back as printable text on one line.
func ParseReason(fr Frame, k Kind) (Reason, error) {
	f := open(fr, k)
	m := Reason{Kind: f.byte(1), Detail: strings.Map(printable, string(f.optional(2)))}
	return m, f.err
}

func printable(r rune) rune {
	if r == unicode.ReplacementChar || !unicode.IsPrint(r) {
		return '?'
	}
	return r
}

const (
	firstSkippedTag  = 32
	maxSkippedDetail = 200 // so that one for each transport fits a message
)

// WithSkipped adds to an offer or a decline why the listener has skipped a transport.
func WithSkipped(f Frame, transport byte, why Reason) Frame {
	f.Body = put(f.Body, firstSkippedTag+transport, append([]byte{why.Kind}, why.Within(maxSkippedDetail).Detail...))
	return f
}

// ParseSkipped returns what WithSkipped has added for transport, if anything.
func ParseSkipped(fr Frame, transport byte) (why Reason, ok bool) {
	f := fieldsOf(fr.Body)
	value := f.optional(firstSkippedTag + transport)
	if len(value) == 0 {
		return why, false
	}
	return Reason{Kind: value[0], Detail: strings.Map(printable, string(value[1:]))}, true
}

package wire

import (
	"encoding/binary"
	"fmt"
	"net/netip"
)

// A body is a run of fields: a tag, a one-byte length, and a value.

const maxValue = 255

// put appends a field. A longer value than a field holds is cut.
func put(b []byte, tag byte, value []byte) []byte {
	value = value[:min(len(value), maxValue)]
	return append(append(b, tag, byte(len(value))), value...)
}

// putFlag appends a field only if set.
func putFlag(b []byte, tag byte, set bool) []byte {
	if set {
		return put(b, tag, []byte{1})
	}
	return b
}

func putUint32(b []byte, tag byte, v uint32) []byte {
	return binary.BigEndian.AppendUint32(append(b, tag, 4), v)
}

func putAddr(b []byte, tag byte, a netip.AddrPort) []byte {
	return put(b, tag, binary.BigEndian.AppendUint16(a.Addr().AsSlice(), a.Port()))
}

// fields looks up a body's values. It keeps the first error, so that a parser
// checks once. Tags that nobody asks for are skipped.
type fields struct {
	body []byte
	err  error
}

func fieldsOf(body []byte) fields {
	for rest := body; len(rest) > 0; rest = rest[2+int(rest[1]):] {
		if len(rest) < 2 || len(rest) < 2+int(rest[1]) {
			return fields{err: malformed("a field is cut short")}
		}
	}
	return fields{body: body}
}

// open returns the fields of f, which must be of kind k.
func open(f Frame, k Kind) fields {
	if f.Kind != k {
		return fields{err: malformed(fmt.Sprintf("it is of kind %d where kind %d is due", f.Kind, k))}
	}
	return fieldsOf(f.Body)
}

// optional returns the first value with tag, or nil.
func (f *fields) optional(tag byte) []byte {
	for rest := f.body; len(rest) > 0; rest = rest[2+int(rest[1]):] {
		if rest[0] == tag {
			return rest[2 : 2+int(rest[1])]
		}
	}
	return nil
}

// sized returns the value with tag if it has one of sizes, and else zeros.
func (f *fields) sized(tag byte, sizes ...int) []byte {
	value := f.optional(tag)
	for _, size := range sizes {
		if len(value) == size {
			return value
		}
	}
	if f.err == nil {
		f.err = malformed(fmt.Sprintf("field %d is missing or has the wrong size", tag))
	}
	return make([]byte, sizes[0])
}

func (f *fields) byte(tag byte) byte     { return f.sized(tag, 1)[0] }
func (f *fields) uint32(tag byte) uint32 { return binary.BigEndian.Uint32(f.sized(tag, 4)) }
func (f *fields) secret(tag byte) Secret { return Secret(f.sized(tag, len(Secret{}))) }

func (f *fields) addr(tag byte) netip.AddrPort {
	value := f.sized(tag, 4+2, 16+2)
	ip, _ := netip.AddrFromSlice(value[:len(value)-2])
	return netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(value[len(value)-2:]))
}

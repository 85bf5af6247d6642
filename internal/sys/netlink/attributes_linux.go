package netlink

import (
	"iter"

	"golang.org/x/sys/unix"
)

// messages yields the kind and body of as many messages as are whole.
func messages(rest []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(rest) >= unix.NLMSG_HDRLEN {
			length := int64(host.Uint32(rest))
			if length < unix.NLMSG_HDRLEN || length > int64(len(rest)) || !yield(host.Uint16(rest[4:]), rest[unix.NLMSG_HDRLEN:length]) {
				return
			}
			rest = rest[min((length+3)&^3, int64(len(rest))):]
		}
	}
}

// attributes yields the kind and value of as many attributes as are whole.
func attributes(rest []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(rest) >= unix.SizeofRtAttr {
			length := int(host.Uint16(rest))
			if length < unix.SizeofRtAttr || length > len(rest) || !yield(host.Uint16(rest[2:])&^unix.NLA_F_NESTED, rest[unix.SizeofRtAttr:length]) {
				return
			}
			rest = rest[min((length+3)&^3, len(rest)):]
		}
	}
}

// appendAttribute adds no padding, so only the last value may need any.
func appendAttribute(b []byte, kind uint16, value []byte) []byte {
	b = host.AppendUint16(b, uint16(unix.SizeofRtAttr+len(value)))
	return append(host.AppendUint16(b, kind), value...)
}

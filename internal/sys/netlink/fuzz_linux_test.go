package netlink

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func message(kind uint16, body []byte) []byte {
	header := make([]byte, unix.NLMSG_HDRLEN)
	host.PutUint16(header[4:], kind)
	return append(header, body...)
}

func attribute(kind uint16, value []byte) []byte {
	return append(host.AppendUint16(host.AppendUint16(nil, uint16(unix.SizeofRtAttr+len(value))), kind), value...)
}

func FuzzParseReply(f *testing.F) {
	route := message(unix.RTM_NEWROUTE, slices.Concat(
		make([]byte, unix.SizeofRtMsg),
		attribute(unix.RTA_PREFSRC, netip.IPv6Loopback().AsSlice()),
		attribute(unix.RTA_OIF, host.AppendUint32(nil, 1)),
		attribute(unix.RTA_PREF, []byte{0}), // with no padding behind it
	))
	for _, whole := range [][]byte{route, message(unix.NLMSG_ERROR, host.AppendUint32(nil, ^uint32(0)))} {
		for n := range len(whole) + 1 {
			f.Add(whole[:n])
		}
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		body, err := parseReply(slices.Clip(reply), unix.SizeofRtMsg)
		if err != nil {
			return
		}
		require.GreaterOrEqual(t, len(body), unix.SizeofRtMsg)
		require.True(t, bytes.Contains(body, parseRoute(body).Source.AsSlice()))
	})
}

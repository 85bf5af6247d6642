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

func attribute(kind uint16, value []byte) []byte { return appendAttribute(nil, kind, value) }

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
		route, _ := parseRoute(body)
		require.True(t, bytes.Contains(body, route.Source.AsSlice()))
	})
}

func FuzzParseListing(f *testing.F) {
	for _, whole := range [][]byte{
		message(unix.RTM_NEWLINK, slices.Concat(make([]byte, unix.SizeofIfInfomsg), attribute(unix.IFLA_LINKINFO, attribute(unix.IFLA_INFO_KIND, []byte("vlan"))))),
		message(unix.RTM_NEWADDR, slices.Concat(make([]byte, unix.SizeofIfAddrmsg), attribute(unix.IFA_LOCAL, []byte{10, 0, 0, 1}))),
	} {
		for n := unix.NLMSG_HDRLEN; n <= len(whole); n++ {
			host.PutUint32(whole, uint32(n))
			f.Add(slices.Clone(whole[:n]))
		}
	}
	f.Fuzz(func(t *testing.T, messages []byte) {
		_, addresses := parseListing(slices.Clip(messages))
		for _, a := range addresses {
			require.True(t, bytes.Contains(messages, a.Prefix.Addr().AsSlice()))
		}
	})
}

package wire

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	rendezvous = Rendezvous{Secret: proof, Endpoints: []Endpoint{{v4, false}, {v6, true}}}
	greeting   = Greeting{Version: 1, Window: 12, ReceiveSize: 16 << 10, Secret: proof}
	packet     = Packet{Kind: PacketClose, Flags: FlagAbort, WriteBuffer: 0x0506, Granted: 0x01020304}
)

func packetBytes(p Packet) []byte {
	b := slices.Repeat([]byte{0xff}, PacketHeaderSize)
	p.Put(b)
	return b
}

func zeroPadded(b []byte) []byte { return append(b, make([]byte, 196-len(b))...) }

func TestParseRendezvous(t *testing.T) {
	full := Rendezvous{Endpoints: slices.Repeat([]Endpoint{{netip.MustParseAddrPort("[fd00::1]:9"), true}}, MaxEndpoints)}
	for _, m := range []Rendezvous{{}, rendezvous, full} {
		b := m.Append(nil)
		require.LessOrEqual(t, len(b), maxValue, "it must fit an offer's field")
		got, err := ParseRendezvous(append([]byte{200, 1, 0}, b...))
		require.NoError(t, err)
		assert.Equal(t, m, got)
		for n := range b {
			_, err := ParseRendezvous(b[:n])
			assert.ErrorIs(t, err, ErrMalformed, "cut to %d bytes", n)
		}
	}
	_, err := ParseRendezvous(put(Rendezvous{}.Append(nil), firstEndpointTag, []byte{1, 2, 3}))
	assert.ErrorIs(t, err, ErrMalformed)
}

func TestParseGreeting(t *testing.T) {
	whole := greeting.Append(nil)
	require.LessOrEqual(t, len(whole), privateSize)
	for _, b := range [][]byte{whole, zeroPadded(whole)} {
		got, err := ParseGreeting(b)
		require.NoError(t, err)
		assert.Equal(t, greeting, got)
	}
	for _, b := range [][]byte{nil, whole[:len(whole)-1], zeroPadded(nil), zeroPadded(refusal.RejectData())} {
		_, err := ParseGreeting(b)
		assert.ErrorIs(t, err, ErrMalformed, "%x", b)
	}
}

func TestParseRejectData(t *testing.T) {
	for sent, want := range map[string]string{
		"": "", "full": "full", "two\nlines\xff": "two?lines?", strings.Repeat("x", 99): strings.Repeat("x", 48) + "...",
	} {
		b := Reason{Kind: 10, Detail: sent}.RejectData()
		require.LessOrEqual(t, len(b), privateSize)
		got, err := ParseRejectData(zeroPadded(b))
		require.NoError(t, err)
		assert.Equal(t, Reason{Kind: 10, Detail: want}, got)
	}
	for _, b := range [][]byte{nil, []byte(rejectMagic), zeroPadded(nil), greeting.Append(nil)} {
		_, err := ParseRejectData(b)
		assert.ErrorIs(t, err, ErrMalformed, "%x", b)
	}
}

func TestParsePacket(t *testing.T) {
	b := append(packetBytes(packet), "body"...)
	got, body, err := ParsePacket(b)
	require.NoError(t, err)
	assert.Equal(t, packet, got)
	assert.Equal(t, "body", string(body))
	for n := range PacketHeaderSize {
		_, _, err := ParsePacket(b[:n])
		assert.ErrorIs(t, err, ErrMalformed)
	}
}

// fuzzTrip checks that bytes are refused, or give a message that survives a trip.
func fuzzTrip[M Rendezvous | Greeting | Reason | Packet](f *testing.F, sample M, encode func(M) []byte, parse func([]byte) (M, error)) {
	whole := encode(sample)
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	f.Add(zeroPadded(whole))
	f.Fuzz(func(t *testing.T, b []byte) {
		m, err := parse(b)
		if err != nil {
			require.ErrorIs(t, err, ErrMalformed)
			return
		}
		again, err := parse(encode(m))
		require.NoError(t, err)
		require.Equal(t, m, again)
	})
}

func FuzzParseRendezvous(f *testing.F) {
	fuzzTrip(f, rendezvous, func(m Rendezvous) []byte { return m.Append(nil) }, ParseRendezvous)
}

func FuzzParseGreeting(f *testing.F) {
	fuzzTrip(f, greeting, func(m Greeting) []byte { return m.Append(nil) }, ParseGreeting)
}

func FuzzParseRejectData(f *testing.F) {
	fuzzTrip(f, refusal, Reason.RejectData, func(b []byte) (Reason, error) { return ParseRejectData(b[:min(len(b), privateSize)]) })
}

func FuzzParsePacket(f *testing.F) {
	fuzzTrip(f, packet, packetBytes, func(b []byte) (Packet, error) {
		p, _, err := ParsePacket(b)
		return p, err
	})
}

package wire

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	v4    = netip.MustParseAddrPort("127.0.0.1:4660")
	v6    = netip.MustParseAddrPort("[::1]:80")
	proof = Secret([]byte("0123456789:;<=>?"))
	token = Secret([]byte("@ABCDEFGHIJKLMNO"))

	knock    = Knock{Source: v4, Target: v6}
	claim    = Claim{Token: token}
	hello    = Hello{Source: v4, Target: v6, Proof: proof, Transports: []byte{2, 1}, Token: token, Door: "@l5"}
	resuming = Hello{Source: v4, Target: v6, Transports: []byte{2}, Peerings: []Secret{proof, token}}
	segment  = Segment{RingSize: 4 << 20, Slots: 4096}
	offer    = Offer{Proof: proof, Transport: 2, Params: segment.Append(nil)}
	refusal  = Reason{Kind: 10, Detail: "full"}
)

// A codec lets one test serve every message.
type codec[M Knock | Claim | Hello | Offer | Reason | Segment] struct {
	sample   M
	encode   func(M) Frame
	parse    func(Frame) (M, error)
	required []byte // tags
}

var (
	knocks  = codec[Knock]{knock, Knock.Frame, ParseKnock, []byte{1, 2}}
	claims  = codec[Claim]{claim, Claim.Frame, ParseClaim, []byte{1}}
	hellos  = codec[Hello]{hello, Hello.Frame, ParseHello, []byte{1, 2, 3, 5}}
	offers  = codec[Offer]{offer, Offer.Frame, ParseOffer, []byte{1, 2}}
	reasons = codec[Reason]{
		refusal,
		func(m Reason) Frame { return m.Frame(KindDecline) },
		func(f Frame) (Reason, error) { return ParseReason(f, KindDecline) },
		[]byte{1},
	}
	segments = codec[Segment]{
		segment,
		func(m Segment) Frame { return Frame{Body: m.Append(nil)} },
		func(f Frame) (Segment, error) { return ParseSegment(f.Body) },
		[]byte{1, 2},
	}
)

func (c codec[M]) parseBody(body []byte) (M, error) {
	f := c.encode(c.sample)
	f.Body = body
	return c.parse(f)
}

func (c codec[M]) test(t *testing.T) {
	body, unknown := c.encode(c.sample).Body, []byte{200, 3, 1, 2, 3, 201, 0}
	for name, good := range map[string][]byte{
		"as encoded":            body,
		"unknown fields before": slices.Concat(unknown, body),
		"unknown fields after":  slices.Concat(body, unknown),
		"a repeated field":      slices.Concat(body, []byte{1, 1, 0xff}),
	} {
		got, err := c.parseBody(good)
		require.NoError(t, err, name)
		require.Equal(t, c.sample, got, name)
	}

	refuses := func(what string, tag byte, parts ...[]byte) {
		_, err := c.parseBody(slices.Concat(parts...))
		require.ErrorIs(t, err, ErrMalformed, "field %d %s", tag, what)
	}
	for start, end := 0, 0; start < len(body); start = end {
		end = start + 2 + int(body[start+1])
		tag, value, before, after := body[start], body[start+2:end], body[:start], body[end:]
		for cut := start + 1; cut < end; cut++ {
			refuses("cut short", tag, body[:cut])
		}
		if slices.Contains(c.required, tag) {
			refuses("missing", tag, before, after)
			refuses("too short", tag, before, put(nil, tag, value[1:]), after)
			refuses("too long", tag, before, put(nil, tag, slices.Concat(value, []byte{0})), after)
		} else {
			_, err := c.parseBody(slices.Concat(before, after))
			require.NoError(t, err, "field %d is optional", tag)
		}
	}
}

func TestMessages(t *testing.T) {
	t.Run("knock", knocks.test)
	t.Run("claim", claims.test)
	t.Run("hello", hellos.test)
	t.Run("hello with peerings", codec[Hello]{resuming, Hello.Frame, ParseHello, hellos.required}.test)
	t.Run("offer", offers.test)
	t.Run("refusal", reasons.test)
	t.Run("segment", segments.test)
}

func TestWrongKind(t *testing.T) {
	_, err := ParseKnock(hello.Frame()) // it has a knock's fields
	require.ErrorIs(t, err, ErrMalformed)
	require.ErrorContains(t, err, "kind 4 where kind 1 is due")
	_, err = ParseReason(refusal.Frame(KindRefuse), KindDecline)
	require.ErrorIs(t, err, ErrMalformed)
}

func TestAddressesLoseMappingAndZone(t *testing.T) {
	got, err := ParseKnock(Knock{
		Source: netip.MustParseAddrPort("[::ffff:127.0.0.1]:4660"),
		Target: netip.MustParseAddrPort("[::1%lo]:80"),
	}.Frame())
	require.NoError(t, err)
	require.Equal(t, knock, got)
}

func TestReasonDetailIsSafeToLog(t *testing.T) {
	for sent, want := range map[string]string{
		"naïve":                  "naïve",
		"a\nb\x1b[0m\xff\u202e":  "a?b?[0m??",
		strings.Repeat("é", 999): strings.Repeat("é", 126) + "...",
	} {
		got, err := ParseReason(Reason{Detail: sent}.Frame(KindRefuse), KindRefuse)
		require.NoError(t, err)
		require.Equal(t, want, got.Detail)
	}
}

func TestLongValuesStillFitAFrame(t *testing.T) {
	long := make([]byte, 2*MaxSize)
	for _, f := range []Frame{
		Hello{Source: v6, Target: v6, Transports: long, Door: string(long), Peerings: make([]Secret, 99)}.Frame(),
		Offer{Params: long}.Frame(),
		Reason{Detail: string(long)}.Frame(KindDecline),
	} {
		require.LessOrEqual(t, len(f.Append(nil)), MaxSize)
	}
}

package wire

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	for _, g := range goldens {
		whole := g.frame.Append(nil)
		f.Add(whole)
		f.Add(whole[:len(whole)-1])
	}
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Add([]byte(Magic + "\x01\x01\xff\xff"))
	f.Fuzz(func(t *testing.T, b []byte) {
		switch frame, missing, err := Parse(b); {
		case err != nil:
			require.ErrorIs(t, err, ErrMalformed)
		case missing != 0:
			require.Positive(t, missing)
			require.LessOrEqual(t, len(b)+missing, MaxSize)
		default:
			require.Equal(t, b[:HeaderSize+len(frame.Body)], frame.Append(nil))
		}
	})
}

// fuzz checks that a body is refused, or gives a message that survives a trip.
func (c codec[M]) fuzz(f *testing.F) {
	for _, g := range goldens {
		f.Add(g.frame.Body)
	}
	f.Add(c.encode(c.sample).Body)
	f.Add([]byte{1, 255})
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := c.parseBody(body)
		if err != nil {
			require.ErrorIs(t, err, ErrMalformed)
			return
		}
		again, err := c.parse(c.encode(m))
		require.NoError(t, err)
		require.Equal(t, c.encode(m), c.encode(again))
	})
}

func FuzzParseKnock(f *testing.F)   { knocks.fuzz(f) }
func FuzzParseClaim(f *testing.F)   { claims.fuzz(f) }
func FuzzParseHello(f *testing.F)   { hellos.fuzz(f) }
func FuzzParseOffer(f *testing.F)   { offers.fuzz(f) }
func FuzzParseReason(f *testing.F)  { reasons.fuzz(f) }
func FuzzParseSegment(f *testing.F) { segments.fuzz(f) }

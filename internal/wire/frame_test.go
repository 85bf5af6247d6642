package wire

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseNeverAsksPastTheEnd(t *testing.T) {
	for _, g := range goldens {
		whole := g.frame.Append(nil)
		for n := range len(whole) {
			_, missing, err := Parse(whole[:n])
			require.NoError(t, err)
			require.Positive(t, missing, "%s cut to %d", g.name, n)
			require.LessOrEqual(t, n+missing, len(whole), "%s cut to %d", g.name, n)
		}
		f, missing, err := Parse(append(whole, "the application's"...))
		require.NoError(t, err)
		require.Zero(t, missing)
		require.Equal(t, whole, f.Append(nil))
	}
}

func TestParseRefuses(t *testing.T) {
	for name, c := range map[string]struct{ input, text string }{
		"HTTP, by its first byte": {"G", "does not start"},
		"TLS":                     {"\x16\x03\x01", "does not start"},
		"the magic's last byte":   {Magic[:len(Magic)-1] + "x", "does not start"},
		"one byte too many":       {Magic + "\x01\x01\x03\xf5", "1025 bytes, and the limit is 1024"},
		"the largest length":      {Magic + "\x01\x01\xff\xff", "65547 bytes"},
	} {
		_, missing, err := Parse([]byte(c.input))
		require.ErrorIs(t, err, ErrMalformed, name)
		require.ErrorContains(t, err, c.text, name)
		require.Zero(t, missing, name)
	}
}

func TestParseTakesTheLargestFrameOfAnyVersionAndKind(t *testing.T) {
	want := Frame{Version: 200, Kind: 201, Body: make([]byte, MaxSize-HeaderSize)}
	got, missing, err := Parse(want.Append(nil))
	require.NoError(t, err)
	require.Zero(t, missing)
	require.Equal(t, want, got)
}

package wire

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

var wiring = Wiring{
	Pair:     Pair{Number: 17, Sequence: 0xabcdef, GID: netip.MustParseAddr("127.0.0.1").As16(), LID: 7, MTU: 1024, Shared: true},
	Greeting: []byte{0xaa, 0xbb}, Address: netip.MustParseAddr("127.0.0.1"), More: true,
}

func TestParseWiring(t *testing.T) {
	b := wiring.Append(nil)
	require.True(t, IsWiring(b))
	require.False(t, IsWiring(rendezvous.Append(nil)))
	got, err := ParseWiring(b)
	require.NoError(t, err)
	require.Equal(t, wiring, got)
	_, err = ParseWiring(b[:9])
	require.ErrorIs(t, err, ErrMalformed)
}

func FuzzParseWiring(f *testing.F) {
	f.Add(wiring.Append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		if m, err := ParseWiring(b); err == nil {
			again, err := ParseWiring(m.Append(nil))
			require.NoError(t, err)
			require.Equal(t, m.Append(nil), again.Append(nil))
		}
	})
}

func FuzzParseDirSocketAndSkipped(f *testing.F) {
	f.Add(WithSkipped(DirSocket{Name: "a", Secret: Secret{1}}.Frame(), 2, refusal).Body)
	f.Fuzz(func(t *testing.T, body []byte) {
		fr := Frame{Version, KindDirSocket, body}
		if m, err := ParseDirSocket(fr); err == nil {
			again, err := ParseDirSocket(m.Frame())
			require.NoError(t, err)
			require.Equal(t, m, again)
		}
		why, _ := ParseSkipped(fr, 2)
		require.NotContains(t, why.Detail, "\n")
	})
}

package link

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTransportValuesAndNames(t *testing.T) {
	require.Equal(t, []Transport{0, 1, 2, 3}, []Transport{TCP, Unix, SHM, RDMA})
	for value, name := range []string{"tcp", "unix", "shm", "rdma"} {
		got, ok := ParseTransport(name)
		require.True(t, ok)
		require.EqualValues(t, value, got)
		require.Equal(t, name, got.String())
	}
}

func TestUnknownTransport(t *testing.T) {
	require.Equal(t, "transport(4)", Transport(4).String())
	for _, name := range []string{"", "udp", "transport(4)"} {
		_, ok := ParseTransport(name)
		require.False(t, ok, name)
	}
}

//go:build patched && !race

package patchedtest

import (
	"errors"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// Under the race detector, plain Go allocates too.
func TestDatagramsAllocateNothing(t *testing.T) {
	server := closing(net.ListenUDP("udp", &net.UDPAddr{IP: loopback(0).IP}))(t)
	client := closing(net.DialUDP("udp", nil, server.LocalAddr().(*net.UDPAddr)))(t)
	var writeErr, readErr error
	require.Zero(t, testing.AllocsPerRun(100, func() {
		var onTheStack [64]byte
		_, writeErr = client.Write(onTheStack[:])
		_, readErr = server.Read(onTheStack[:])
	}))
	require.NoError(t, errors.Join(writeErr, readErr))
}

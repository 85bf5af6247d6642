package listener

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADrainingAcceptReturnsWhatItSaw(t *testing.T) {
	finished, _ := net.Pipe()
	// This handshake's dialer answers just after it was first asked about.
	var asked atomic.Int32
	stalled := func() bool { return asked.Add(1) == 1 }
	l := &listener{phase: draining, queue: queue{{stalled: stalled}, {conn: finished}}}
	l.changed.L = &l.mu
	c, err := l.Accept()
	require.NoError(t, err)
	require.Equal(t, finished, c)
}

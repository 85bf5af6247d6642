package listener

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/setup"
)

// wavering is a handshake whose dialer answers just after it was first asked about.
type wavering struct {
	setup.Visit
	asked atomic.Int32
}

func (w *wavering) Stalled() bool { return w.asked.Add(1) == 1 }

func TestADrainingAcceptReturnsWhatItSaw(t *testing.T) {
	finished, _ := net.Pipe()
	l := &listener{phase: draining, queue: queue{{visit: new(wavering)}, {conn: finished}}}
	l.changed.L = &l.mu
	c, err := l.Accept()
	require.NoError(t, err)
	require.Equal(t, finished, c)
}

package stream

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestReadsTooShortToSleepNoticeADeath(t *testing.T) {
	c, l := newConn(t)
	l.die()
	l.onEmpty = func() { _ = c.SetReadDeadline(time.Now()) } // it passes before the sleep
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	require.NoError(t, c.SetReadDeadline(time.Time{}))
	_, err = c.Read(make([]byte, 1))
	require.Equal(t, io.EOF, err)
}

func TestAnAbortedReadLeavesTheBellAlone(t *testing.T) {
	c, l := newConn(t)
	require.NoError(t, c.SetReadDeadline(time.Unix(1, 0)))
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.Zero(t, l.checks)
}

package stream

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A ring that is read before the netpoller has collected its edge leaves no
// edge. So room that appears during a check of the bell is never announced.
func TestACheckOfTheBellWakesTheOtherDirection(t *testing.T) {
	for name, check := range map[string]func(*testing.T, *Conn){
		"raw read": func(t *testing.T, c *Conn) { require.Equal(t, idle, peek(t, c)) },
		"time-out": func(t *testing.T, c *Conn) {
			require.NoError(t, c.SetReadDeadline(time.Now()))
			_, err := c.Read(make([]byte, 1))
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, l := newConn(t)
			l.full = true
			write := start(func() error { _, err := c.Write([]byte("x")); return err })
			await(t, l.sleeping)
			l.quietly(func() { l.onCheck = func() { l.full = false } })
			check(t, c)
			require.NoError(t, await(t, write))
		})
	}
}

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

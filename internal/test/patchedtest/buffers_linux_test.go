//go:build patched

package patchedtest

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// split cuts p into buffers of the sizes in turn.
func split(p []byte, sizes ...int) (v net.Buffers) {
	for i := 0; len(p) > 0; i++ {
		n := min(len(p), sizes[i%len(sizes)])
		v, p = append(v, p[:n]), p[n:]
	}
	return v
}

func TestSmallBuffersArriveTogether(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, b *net.TCPConn) {
		want, got := pattern(300), make([]byte, 400)
		for range 200 {
			var writer sync.WaitGroup
			writer.Go(func() {
				v := split(want, 4, 0, 30)
				n, err := v.WriteTo(a)
				assert.NoError(t, err)
				assert.EqualValues(t, len(want), n)
				assert.Empty(t, v)
			})
			n, err := b.Read(got)
			require.NoError(t, err)
			require.Equal(t, want, got[:n])
			writer.Wait()
		}
	})
}

func TestBuffersNeverInterleave(t *testing.T) {
	const writers, messages, size = 4, 8, 1 << 20
	onEachTransport(t, func(t *testing.T, a, b *net.TCPConn) {
		var all sync.WaitGroup
		defer all.Wait()
		defer b.Close()
		for id := range byte(writers) {
			all.Go(func() {
				for range messages {
					v := split(bytes.Repeat([]byte{id}, size), 1, 9000, 0, 70000, 15000, 15000, 15000, 15000, 15000)
					_, err := v.WriteTo(a)
					assert.NoError(t, err)
				}
			})
		}
		got := make([]byte, size)
		for range writers * messages {
			_, err := io.ReadFull(b, got)
			require.NoError(t, err)
			require.Equal(t, size, bytes.Count(got, got[:1]))
		}
	})
}

func TestBuffersResumeAfterATimeOut(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, b *net.TCPConn) {
		want := pattern(24 << 20)
		v := split(want, 1000, 3, 50000)
		require.NoError(t, a.SetWriteDeadline(time.Now().Add(50*time.Millisecond)))
		n, err := v.WriteTo(a)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.Equal(t, "writev", err.(*net.OpError).Op) //nolint:errorlint // as callers do
		require.True(t, bytes.Equal(want[n:], slices.Concat(v...)), "it keeps what was not written")

		require.NoError(t, a.SetWriteDeadline(time.Time{}))
		go func() {
			_, err := v.WriteTo(a)
			assert.NoError(t, err)
			assert.NoError(t, a.CloseWrite())
		}()
		got, err := io.ReadAll(b)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))
	})
}

func TestBuffersReportTheEnd(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, _ *net.TCPConn) {
		write := func(v ...[]byte) error {
			n, err := (*net.Buffers)(&v).WriteTo(a)
			require.Zero(t, n)
			return err
		}
		require.NoError(t, a.CloseWrite())
		require.NoError(t, write(nil, nil))
		err := write([]byte("a"), []byte("b"))
		require.ErrorIs(t, err, syscall.EPIPE)
		require.ErrorContains(t, err, ": writev: broken pipe")
		require.NoError(t, a.Close())
		require.ErrorIs(t, write(), net.ErrClosed)
	})
}

package listener

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/negotiate"
)

// One that did could take a connection from the other process, which is the only one in Accept.
func TestNoFetchOutlastsACallOnASharedSocket(t *testing.T) {
	file := func(t *testing.T, l *listener) {
		f, err := l.File()
		require.NoError(t, err)
		require.NoError(t, f.Close())
	}
	accept := func(t *testing.T, l *listener) {
		_, err := l.Accept()
		require.NoError(t, err)
	}
	for name, call := range map[string]func(*testing.T, *listener){"File": file, "Accept": accept} {
		t.Run(name, func(t *testing.T) {
			ln, err := Listen(t.Context(), net.ListenConfig{}, negotiate.Config{}, "tcp", "127.0.0.1:0")
			require.NoError(t, err)
			defer ln.Close()
			l := ln.(*handle).listener
			for range 100 {
				finished, _ := net.Pipe()
				l.mu.Lock()
				l.filed, l.queue = name != "File", queue{{conn: finished}}
				l.fetchInBackground() // as during that connection's handshake
				l.mu.Unlock()

				call(t, l)
				l.mu.Lock()
				running := l.fetch.running
				l.mu.Unlock()
				require.False(t, running)
			}
		})
	}
}

//go:build patched

package patchedtest

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

// An end is one party to a copy. far is its connection's other end, or nil for a file.
type end struct {
	io.ReadWriteCloser
	far net.Conn
}

func tcpEnd(transport l5net.Transport) func(t *testing.T) end {
	return func(t *testing.T) end {
		near, far := pair(t, transport)
		return end{near, far}
	}
}

var ends = map[string]func(t *testing.T) end{
	"shm": tcpEnd(l5net.SHM), "tcp": tcpEnd(l5net.TCP), "upgradedToUnix": tcpEnd(l5net.Unix),
	"unix": func(t *testing.T) end {
		ln := closing(net.Listen("unix", ""))(t)
		return end{closing(net.Dial("unix", ln.Addr().String()))(t), closing(ln.Accept())(t)}
	},
	"file": func(t *testing.T) end { return end{closing(os.Create(filepath.Join(t.TempDir(), "f")))(t), nil} },
}

// supply has e's reads give p, and then EOF.
func (e end) supply(t *testing.T, p []byte) {
	if file, ok := e.ReadWriteCloser.(*os.File); ok {
		require.NoError(t, os.WriteFile(file.Name(), p, 0o600))
		return
	}
	go func() {
		_, _ = e.far.Write(p) // a limited copy leaves some
		e.far.Close()
	}()
}

// collect returns a function that closes e, and gives all that was written to it.
func (e end) collect(t *testing.T) func() []byte {
	arrived := make(chan []byte, 1)
	if e.far != nil {
		go func() {
			p, err := io.ReadAll(e.far)
			assert.NoError(t, err)
			arrived <- p
		}()
	}
	return func() []byte {
		require.NoError(t, e.Close())
		if e.far != nil {
			return <-arrived
		}
		p, err := os.ReadFile(e.ReadWriteCloser.(*os.File).Name())
		require.NoError(t, err)
		return p
	}
}

// Each starts in another method, and those of packages net and os look for descriptors.
func TestEachCopyDeliversItsBytes(t *testing.T) {
	whole := pattern(1<<20 + 1)
	const limit = 300001
	copies := map[string]func(w io.Writer, r io.Reader) (int64, error){
		"Copy":  io.Copy,
		"CopyN": func(w io.Writer, r io.Reader) (int64, error) { return io.CopyN(w, r, limit) },
		"ReadFrom": func(w io.Writer, r io.Reader) (int64, error) {
			if to, ok := w.(io.ReaderFrom); ok {
				return to.ReadFrom(r)
			}
			return io.Copy(w, r)
		},
		"Embedded": func(w io.Writer, r io.Reader) (int64, error) {
			if tcp, ok := r.(*net.TCPConn); ok {
				r = io.LimitReader(struct{ *net.TCPConn }{tcp}, int64(len(whole)))
			}
			return io.Copy(w, r)
		},
	}
	for fromName, from := range ends {
		for toName, to := range ends {
			for how, copy := range copies {
				t.Run(fromName+"/"+toName+"/"+how, func(t *testing.T) {
					source, sink, want := from(t), to(t), whole
					if how == "CopyN" {
						want = whole[:limit]
					}
					source.supply(t, whole)
					collected := sink.collect(t)
					n, err := copy(sink.ReadWriteCloser, source.ReadWriteCloser)
					require.NoError(t, err)
					require.EqualValues(t, len(want), n)
					require.True(t, bytes.Equal(want, collected()))
					rest, err := io.ReadAll(source)
					require.NoError(t, err)
					require.True(t, bytes.Equal(whole[len(want):], rest))
				})
			}
		}
	}
}

//go:noinline
func watchedCopy(w io.Writer, r io.Reader) { _, _ = io.Copy(w, r) }

// blockedCopy returns the stack of the goroutine in watchedCopy, once that sleeps.
func blockedCopy() string {
	for all := make([]byte, 1<<20); ; runtime.Gosched() {
		for stack := range strings.SplitSeq(string(all[:runtime.Stack(all, true)]), "\n\n") {
			state, _, _ := strings.Cut(stack, "\n")
			if strings.Contains(stack, ".watchedCopy(") && !strings.Contains(state, "[run") && !strings.Contains(state, "[syscall") {
				return stack
			}
		}
	}
}

func TestCopiesTakeTheDirectPath(t *testing.T) {
	for _, route := range [][2]string{
		{"file", "shm"}, {"tcp", "shm"}, {"unix", "shm"}, {"shm", "shm"}, {"shm", "file"}, {"shm", "tcp"}, {"shm", "unix"},
	} {
		t.Run(route[0]+"/"+route[1], func(t *testing.T) {
			source, sink := ends[route[0]](t), ends[route[1]](t)
			if source.far == nil { // it blocks on a full sink, and the others on an empty source
				source.supply(t, make([]byte, 16<<20))
			}
			done := make(chan struct{})
			go func() {
				defer close(done)
				watchedCopy(sink.ReadWriteCloser, source.ReadWriteCloser)
			}()
			stack := blockedCopy()
			assert.Regexp(t, `stream\.\(\*Conn\)\.(drainTo|fillFrom)\(`, stack)
			assert.NotContains(t, stack, "stream.buffered(")
			sink.Close()
			source.Close()
			<-done
		})
	}
}

package releasetest

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/sys/child"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const root = "../../.."

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// buildRelease returns a directory with the released l5, and testdata/echo.go.
func buildRelease(t *testing.T) (bin string) {
	text, err := os.ReadFile(root + "/internal/tools/api/snapshot/commit")
	require.NoError(t, err)
	commit, tree, bin := strings.TrimSpace(string(text)), t.TempDir(), t.TempDir()
	if exec.Command("git", "cat-file", "-e", commit).Run() != nil {
		t.Skip("needs a clone that has the released commit")
	}
	run(t, root, "git", "archive", "-o", bin+"/release.tar", commit)
	run(t, tree, "tar", "-xf", bin+"/release.tar")
	require.NoError(t, os.CopyFS(tree+"/cmd/echo", os.DirFS("testdata")))
	run(t, tree, "go", "build", "-o", bin, "./cmd/l5", "./cmd/echo")
	return bin
}

// start returns a function that reads the next line of a released program's output.
func start(t *testing.T, path string, args ...string) (line func() string) {
	cmd := exec.Command(path, args...)
	cmd.Stderr = os.Stderr
	p, err := child.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	lines := bufio.NewScanner(p)
	return func() string {
		require.True(t, lines.Scan(), "it has ended")
		return lines.Text()
	}
}

// sendsNoNotice is for a peer that would take one for the end mark, and miss a reset.
func sendsNoNotice(t *testing.T, c net.Conn) {
	raw, err := c.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	before, err := sock.Sent(raw)
	require.NoError(t, err)
	require.NoError(t, c.(testenv.Tunable).SetReadBuffer(64<<10))
	after, err := sock.Sent(raw)
	require.NoError(t, err)
	require.Equal(t, before, after)
}

// Version 1 had a segment for each connection. Such a peer gets the next transport.
func TestBesideTheRelease(t *testing.T) {
	bin := buildRelease(t)
	echo := filepath.Join(bin, "echo")
	for transports, want := range map[string]l5net.Transport{"": l5net.Unix, "shm,tcp": l5net.TCP} {
		check := func(t *testing.T, c net.Conn, released string) {
			info := l5net.Inspect(c)
			require.Equal(t, want, info.Transport)
			require.ErrorIs(t, info.Reason, l5net.ErrVersion)
			require.Contains(t, released, want.String()+" ("+l5net.ErrVersion.Error())

			sendsNoNotice(t, c)
			text := strings.Repeat("0123456", 10_000)
			testenv.Say(t, c, text)
			require.NoError(t, c.(interface{ CloseWrite() error }).CloseWrite())
			got, err := io.ReadAll(c)
			require.NoError(t, err)
			require.Equal(t, text, string(got))
		}
		t.Run("it listens, on "+want.String(), func(t *testing.T) {
			t.Setenv("L5NET_TRANSPORTS", transports)
			line := start(t, echo)
			address := line()
			for range 3 {
				check(t, testenv.Dial(t, l5net.Dial, address), line())
			}
		})
		t.Run("it dials, on "+want.String(), func(t *testing.T) {
			t.Setenv("L5NET_TRANSPORTS", transports)
			ln := testenv.Listen(t, l5net.Listen, "127.0.0.1:0")
			line := start(t, echo, ln.Addr().String())
			for range 3 {
				check(t, testenv.Accept(t, ln), line())
			}
			require.Contains(t, run(t, bin, "./l5", "probe", ln.Addr().String()), "shm needs version 2")
		})
	}
}

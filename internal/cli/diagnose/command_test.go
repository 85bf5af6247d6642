package diagnose

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/cli/command"
	"github.com/l5net/l5/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type entry func(args []string, stdout, stderr io.Writer) int

func (e entry) run(args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	return e(args, &out, &errs), out.String(), errs.String()
}

// fails requires one line on standard error, and nothing else.
func (e entry) fails(t *testing.T, status int, text string, args ...string) {
	t.Helper()
	got, stdout, stderr := e.run(args...)
	require.Equal(t, status, got, args)
	require.Empty(t, stdout)
	require.Contains(t, stderr, text)
	require.Equal(t, 1, strings.Count(stderr, "\n"), stderr)
}

var doctor entry = Doctor

func TestDoctorsCommandLine(t *testing.T) {
	doctor.fails(t, 2, "-verbose", "-verbose")
	doctor.fails(t, 2, "needs an argument", "-require")
	doctor.fails(t, 2, "empty", "-require", ",")
	doctor.fails(t, 2, `"tcp" is neither`, "-require", "shm,tcp")
	doctor.fails(t, 2, `"roce" is neither`, "-require", "roce")
	doctor.fails(t, 2, `unexpected argument "rdma"`, "rdma")

	status, stdout, _ := doctor.run("-h")
	require.Zero(t, status)
	require.Contains(t, stdout, "-require list")
}

func TestAReasonCannotControlTheTerminal(t *testing.T) {
	require.Equal(t, "a  [2Jb", command.Plain(errors.New("l5net: a\n\x1b[2Jb")))
}

//go:build amd64 || arm64

package faulttest

import (
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// A sandbox is the ways in which a system differs from the one that runs the tests.
type sandbox []quirk

// A quirk may change one system call's arguments, or answer it.
type quirk struct {
	call  call
	apply func(caller) verdict
}

// quirkCalls lists all that a quirk may be for.
var quirkCalls = []uint32{
	unix.SYS_READ, unix.SYS_WRITE, unix.SYS_SENDTO, unix.SYS_PPOLL, unix.SYS_SOCKET, unix.SYS_SOCKETPAIR,
	unix.SYS_GETSOCKOPT, unix.SYS_UNAME, unix.SYS_SHUTDOWN,
}

func quirkFilter(uint32) []unix.SockFilter {
	program := []unix.SockFilter{load(numberAt)}
	for _, call := range quirkCalls {
		program = append(program, skipUnless(unix.BPF_JEQ, call, 1), notify)
	}
	return append(program, pass)
}

var inSandbox bool

func enterSandbox() {
	inSandbox = true
	_ = os.Unsetenv(string(roleVariable)) // its peers inherit the filter
	if err := installFilter(handoverFD, quirkFilter); err != nil {
		panic(err)
	}
	_ = unix.Close(handoverFD)
}

// inEach runs test in each sandbox, as a subtest in a process of its own.
func inEach(t *testing.T, sandboxes map[string]sandbox, test func(*testing.T)) {
	for _, name := range slices.Sorted(maps.Keys(sandboxes)) {
		if inSandbox {
			t.Run(name, test)
		} else {
			t.Run(name, sandboxes[name].rerun)
		}
	}
}

func (s sandbox) rerun(t *testing.T) {
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	p, notices := launch(t, sandboxed, nil, "-test.v", "-test.timeout=2m", "-test.run="+only)
	defer notices.Close()
	defer p.Kill()
	go s.serve(notices)
	output, _ := io.ReadAll(p)
	require.NoError(t, p.Wait(), "%s", output)
	if strings.Contains(string(output), "--- SKIP: "+t.Name()) {
		t.Skipf("%s", output)
	}
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

// serve runs until notices is closed.
func (s sandbox) serve(notices *os.File) {
	raw, _ := notices.SyscallConn() // fails only for a nil file
	_ = raw.Read(func(fd uintptr) bool {
		for n, ok := nextNotice(fd); ok; n, ok = nextNotice(fd) {
			n.answer(fd, s.judge(n))
		}
		return false
	})
}

func (s sandbox) judge(n notice) (v verdict) {
	for _, q := range s {
		if q.call == n.call && v == (verdict{}) {
			v = q.apply(caller(n))
		}
	}
	return v
}

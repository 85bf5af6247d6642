package ss

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/sys/child"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

const (
	roleVariable child.RoleVariable = "SSTEST_ROLE"

	anyPort = "127.0.0.1:0"
)

func TestMain(m *testing.M) {
	if roleVariable.Role() == "ss" {
		os.Exit(Main(os.Args[1:], os.Stdout, os.Stderr))
	}
	testenv.Main(m)
}

func needsRoot(t *testing.T, why string) {
	if os.Geteuid() != 0 {
		t.Skip("needs root: " + why)
	}
}

// runChild runs this program in a role, and returns its output.
func runChild(t *testing.T, role string, attributes syscall.SysProcAttr, args ...string) string {
	t.Helper()
	var out strings.Builder
	cmd := roleVariable.Command(role, args...)
	cmd.Path = "/proc/self/exe" // the binary's own path may be closed to another user
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr, cmd.Stdout, cmd.Stderr = &attributes, &out, &out
	require.NoError(t, cmd.Run(), "%s", &out)
	return out.String()
}

// isolate runs the test again where /proc has no process but its own, and is
// mounted with these options. It reports whether this is that run.
func isolate(t *testing.T, options string) bool {
	needsRoot(t, "to make a PID namespace")
	if roleVariable.Role() == "isolated" {
		require.NoError(t, syscall.Mount("proc", "/proc", "proc", 0, options))
		return true
	}
	// Package syscall makes the mounts private, but only for Unshareflags.
	out := runChild(t, "isolated", syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS},
		"-test.v", "-test.run=^"+t.Name()+"$")
	require.Contains(t, out, "--- PASS: "+t.Name())
	return false
}

func decode(t *testing.T, text string) (r Report) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &r), text)
	return r
}

func list(t *testing.T, args ...string) Report {
	t.Helper()
	status, stdout, stderr := run(append(args, "-json")...)
	require.Empty(t, stderr)
	require.Zero(t, status)
	return decode(t, stdout)
}

// listAs is list by another user, with these capabilities.
func listAs(t *testing.T, capabilities []uintptr, args ...string) Report {
	t.Helper()
	as := syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 60001, Gid: 60001}, AmbientCaps: capabilities}
	return decode(t, runChild(t, "ss", as, append(args, "-json")...))
}

func only(pids ...int) string {
	var items []string
	for _, pid := range pids {
		items = append(items, strconv.Itoa(pid))
	}
	return "-pid=" + strings.Join(items, ",")
}

func onlySelf() string { return only(os.Getpid()) }

func (r Report) kinds() (kinds []NoteKind) {
	for _, n := range r.Notes {
		kinds = append(kinds, n.Kind)
	}
	slices.Sort(kinds)
	return kinds
}

// of returns the one connection that p has.
func (r Report) of(t *testing.T, p *testenv.Peer) *Connection {
	t.Helper()
	own := slices.DeleteFunc(slices.Clone(r.Connections), func(c *Connection) bool { return c.PID != p.PID() })
	require.Len(t, own, 1, "notes: %v", r.Notes)
	return own[0]
}

func (c *Connection) numbers() string {
	return fmt.Sprintf("%s: %s in, %s out, %d read, %d written", c.Transport, cell(c.RecvQueue), cell(c.SendQueue), c.Read, c.Written)
}

// A pair is a connection between two processes.
type pair struct {
	client, server *testenv.Peer
	address        string
}

func connect(t *testing.T, on l5net.Transport) pair {
	return connectPeers(t, on, testenv.Start(t), testenv.Start(t), anyPort)
}

func connectPeers(t *testing.T, on l5net.Transport, client, server *testenv.Peer, address string) pair {
	client.Setenv("L5NET_TRANSPORTS", on.String())
	address = server.Listen(address)
	require.Equal(t, on, client.Dial(address).Transport)
	require.Equal(t, on, server.Accept().Transport)
	return pair{client, server, address}
}

func (p pair) both() string { return only(p.client.PID(), p.server.PID()) }

// memfdOf opens a peer's memfd, to damage it.
func memfdOf(t *testing.T, p *testenv.Peer, name string) *os.File {
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID()))
	require.NoError(t, err)
	at := slices.IndexFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return target == memfdLink(name)
	})
	require.GreaterOrEqual(t, at, 0)
	file, err := os.OpenFile(links[at], os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func needsIP(t *testing.T) {
	if _, err := exec.LookPath("ip"); err != nil {
		t.Skip("needs root: and iproute2's ip, to set up a network namespace")
	}
}

package diagnose

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/sys/memlock"
	"github.com/l5net/l5/internal/test/testenv"
)

// examined runs the command, which must succeed whatever it finds.
func examined(t *testing.T) (r Report) {
	t.Helper()
	status, stdout, stderr := doctor.run("-json")
	require.Zero(t, status, stderr)
	require.NoError(t, json.Unmarshal([]byte(stdout), &r))
	for _, c := range r.Checks {
		require.Equal(t, c.Status == Fail || c.Status == Warn, c.Fix != "", c)
	}
	return r
}

func (r Report) has(t *testing.T, name string, status Status, text string) {
	t.Helper()
	i := slices.IndexFunc(r.Checks, func(c Check) bool { return c.Name == name })
	require.GreaterOrEqual(t, i, 0, "no %s in\n%v", name, r)
	require.Equal(t, status, r.Checks[i].Status, r.Checks[i])
	require.Contains(t, r.Checks[i].Detail, text)
}

func TestBothFormsHoldOneReport(t *testing.T) {
	r := examined(t)
	r.has(t, "shm.connection", OK, "upgraded")
	status, stdout, _ := doctor.run()
	require.Zero(t, status)
	require.Equal(t, r.String(), stdout)
	require.Equal(t, len(r.Checks)+3, strings.Count(stdout, "\n"))
}

func TestRequireSetsTheStatus(t *testing.T) {
	t.Setenv(transportsVariable, "SHM, tcp, rdma")
	for list, want := range map[string]int{"shm": 0, "rdma": 1, "SHM, rdma,": 1} {
		status, stdout, _ := doctor.run("-require", list)
		require.Equal(t, want, status, list)
		require.Contains(t, stdout, "shm: ready\nrdma: not ready\n")
	}
	t.Setenv(transportsVariable, "on")
	require.True(t, examined(t).Ready["shm"])
	t.Setenv(transportsVariable, "off")
	status, _, stderr := doctor.run("-require", "shm")
	require.Equal(t, 1, status)
	require.Equal(t, "l5 doctor: shm is required, and is not ready\n", stderr)
}

func TestABadValueFailsOnlyItsOwnVariable(t *testing.T) {
	for _, bad := range variables {
		if bad.name == dirVariable {
			continue
		}
		t.Run(bad.name, func(t *testing.T) {
			t.Setenv(bad.name, "non:sense")
			r := examined(t)
			for _, v := range variables {
				if v.name == bad.name {
					r.has(t, v.name, Fail, `"non:sense"`)
				} else {
					r.has(t, v.name, OK, "not set")
				}
			}
			r.has(t, "shm.connection", OK, "upgraded")
			require.False(t, r.Ready["shm"])
		})
	}
}

func TestGoodAndUnknownVariables(t *testing.T) {
	t.Setenv(transportsVariable, `"shm"`)
	t.Setenv(peersVariable, "[::1],")
	t.Setenv("L5NET_TRANSPORT", "shm")
	t.Setenv("l5net_debug", "1")
	r := examined(t)
	r.has(t, transportsVariable, OK, "strict")
	r.has(t, peersVariable, OK, "[::1]")
	r.has(t, "L5NET_TRANSPORT", Fail, "no such setting")
	r.has(t, "l5net_debug", Fail, "no such setting")
	require.True(t, r.Ready["shm"])
}

func TestEveryDocumentedVariableIsKnown(t *testing.T) {
	page, err := os.ReadFile("../../../docs/settings.md")
	require.NoError(t, err)
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "| `L5NET_") {
			name := strings.Split(line, "`")[1]
			require.True(t, slices.ContainsFunc(variables, func(v variable) bool { return v.name == name }), name)
		}
	}
}

func TestTheSharedDirectory(t *testing.T) {
	short := testenv.ShortDir(t)
	longest := filepath.Join(short, strings.Repeat("d", maxDir-len(short)-1))
	require.NoError(t, os.Mkdir(longest, 0o700))

	for _, c := range []struct {
		dir    string
		status Status
		text   string
	}{
		{longest, OK, "is writable"},
		{`"` + longest + `"`, OK, "is writable"},
		{longest + "d", Fail, "no room"},
		{short + "/absent", Fail, "does not exist"},
		{"off", OK, "off"},
		{"on", Fail, "does not say where"},
		{os.DevNull, Fail, "not a directory"},
		{"/proc", Fail, "not writable"}, // even for root
	} {
		t.Setenv(dirVariable, c.dir)
		r := examined(t)
		r.has(t, dirVariable, c.status, c.text)
		r.has(t, "shm.connection", OK, "upgraded")
	}
	left, err := os.ReadDir(longest)
	require.NoError(t, err)
	require.Empty(t, left)
}

func lower(t *testing.T, resource int, to uint64) {
	var old unix.Rlimit
	require.NoError(t, unix.Getrlimit(resource, &old))
	require.NoError(t, unix.Setrlimit(resource, &unix.Rlimit{Cur: to, Max: old.Max}))
	t.Cleanup(func() { require.NoError(t, unix.Setrlimit(resource, &old)) })
}

func TestLimitsAreNumbersOfConnections(t *testing.T) {
	lower(t, unix.RLIMIT_NOFILE, 150)
	lower(t, unix.RLIMIT_MEMLOCK, 64<<10)
	if memlock.Exempt() {
		examined(t).has(t, "rdma.memlock", OK, "(an eighth of memory)")
	}
	// Only this thread loses its capabilities, and it ends with the test.
	runtime.LockOSThread()
	require.NoError(t, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0]))
	r := examined(t)
	r.has(t, "shm.descriptors", Warn, "25 connections")
	r.has(t, "rdma.memlock", Fail, "0 connections (RLIMIT_MEMLOCK is 64 KiB)")
	require.Equal(t, map[string]bool{"shm": true, "rdma": false}, r.Ready)
}

func TestSharedMemoryThatCannotBeHad(t *testing.T) {
	budget.Mappings.Add(budget.Mappings.Limit())
	defer budget.Mappings.Add(-budget.Mappings.Limit())
	r := examined(t)
	r.has(t, "shm.connection", Fail, "vm.max_map_count")
	require.False(t, r.Ready["shm"])
}

func TestTheOffSwitch(t *testing.T) {
	t.Setenv(disableVariable, "1")
	t.Setenv("L5NET_SPIN", "100")
	r := examined(t)
	r.has(t, disableVariable, Warn, "switched off")
	r.has(t, "shm.allowed", Fail, disableVariable)
	require.False(t, r.Ready["shm"])

	// The rest says what switching it on again would give.
	r.has(t, "L5NET_SPIN", Fail, "not a duration")
	r.has(t, "shm.connection", OK, "upgraded")

	t.Setenv(disableVariable, "0")
	examined(t).has(t, disableVariable, OK, "l5net is on")
}

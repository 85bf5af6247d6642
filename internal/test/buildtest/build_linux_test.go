//go:build cgo

package buildtest

import (
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	command = "github.com/l5net/l5/cmd/l5"

	// pureGo keeps the standard library from using cgo.
	pureGo = "-tags=netgo,osusergo"
	noRDMA = pureGo + ",nordma"
)

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// goTool runs the go command with cgo.
func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	return output(t, cmd)
}

// build returns the path of l5, which is alone in its directory.
func build(t *testing.T, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "l5")
	said := goTool(t, append(append([]string{"build", "-o", path}, flags...), command)...)
	require.NotContains(t, said, "warning")
	return path
}

// interpreter returns a program's dynamic loader, or nothing if it is static.
func interpreter(t *testing.T, path string) string {
	f, err := elf.Open(path)
	require.NoError(t, err)
	defer f.Close()
	for _, p := range f.Progs {
		if p.Type == elf.PT_INTERP {
			name, err := io.ReadAll(p.Open())
			require.NoError(t, err)
			return strings.TrimRight(string(name), "\x00")
		}
	}
	return ""
}

// lacksRDMA requires that l5 has shared memory, and that its doctor, its version
// and a dial all give the cause of having no RDMA.
func lacksRDMA(t *testing.T, l5 string, reason error, cause string) {
	report := output(t, exec.Command(l5, "doctor"))
	require.Regexp(t, `(?m)^fail +rdma.build .*`+cause, report)
	require.Contains(t, report, "shm: ready\nrdma: not ready\n")
	require.Regexp(t, `cgo: +yes, but .*`+cause, output(t, exec.Command(l5, "version")))

	ln, err := l5net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()
	probe := exec.Command(l5, "probe", ln.Addr().String())
	probe.Env = []string{"L5NET_TRANSPORTS=shm"}
	require.Contains(t, output(t, probe), "transport: shm")

	// Both ends are this build, so no other reason can come first.
	out, err := exec.Command(l5, "bench", "-transports", "rdma", "-sizes", "64", "-conns", "1", "ping").CombinedOutput()
	require.Error(t, err, "%s", out)
	require.Regexp(t, reason.Error()+".*"+cause, string(out))
}

func TestTheTagLeavesOutCgo(t *testing.T) {
	const format = `{{if .CgoFiles}}{{.ImportPath}}{{end}} {{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}`
	found := strings.Fields(goTool(t, "list", noRDMA, "-deps", "-f", format, command, "github.com/l5net/l5/l5net"))
	require.NotEmpty(t, found)
	require.Subset(t, []string{"golang.org/x/sys"}, found)
}

func TestTheTagGivesAStaticProgram(t *testing.T) {
	path := build(t, noRDMA)
	require.Empty(t, interpreter(t, path))
	lacksRDMA(t, path, l5net.ErrNoCgo, "nordma")

	t.Run("InAnEmptyRoot", func(t *testing.T) {
		if os.Geteuid() != 0 {
			t.Skip("needs root: to call chroot")
		}
		doctor := exec.Command("/l5", "doctor", "-require", "shm")
		doctor.Dir, doctor.SysProcAttr = "/", &syscall.SysProcAttr{Chroot: filepath.Dir(path)}
		require.Regexp(t, `(?m)^ok +shm.connection `, output(t, doctor))
	})
}

func TestStaticLinkingIsNamed(t *testing.T) {
	cc := strings.Fields(goTool(t, "env", "CC"))
	if !filepath.IsAbs(output(t, exec.Command(cc[0], append(cc[1:], "-print-file-name=libc.a")...))) {
		t.Skip("needs a static C library")
	}
	path := build(t, pureGo, "-ldflags=-linkmode external -extldflags -static")
	require.Empty(t, interpreter(t, path))
	lacksRDMA(t, path, l5net.ErrNoLibrary, "linked statically")
}

// To the kernel, a program that its loader starts has no interpreter either.
func TestADynamicProgramIsNotTakenForStatic(t *testing.T) {
	path := build(t, pureGo)
	for _, version := range []*exec.Cmd{exec.Command(path, "version"), exec.Command(interpreter(t, path), path, "version")} {
		require.Contains(t, output(t, version), "RDMA is built in")
	}
}

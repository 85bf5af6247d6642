//go:build !race

package gotest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// files maps names to contents.
type files map[string]string

func (f files) writeTo(dir string) error {
	for name, content := range f {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(content), 0o666); err != nil {
			return err
		}
	}
	return nil
}

const appModule = "module app.example\n\ngo 1.26\n"

// talk returns a file of package pkg, whose function Talk sends a byte to itself over TCP.
func talk(pkg string) string {
	return "package " + pkg + `

import "net"

func Talk() net.Conn {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer ln.Close()
	go func() {
		c, err := ln.Accept()
		check(err)
		_, err = c.(*net.TCPConn).Write([]byte{1})
		check(err)
	}()
	c, err := net.Dial("tcp", ln.Addr().String())
	check(err)
	_, err = c.(*net.TCPConn).Read([]byte{0})
	check(err)
	return c
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
`
}

// program returns a main package in dir that imports the given paths, and calls Talk.
func program(dir string, imports ...string) files {
	source := "package main\n\n"
	for _, path := range imports {
		source += fmt.Sprintf("import _ %q\n", path)
	}
	return files{filepath.Join(dir, "main.go"): source + "func main() { Talk() }\n", filepath.Join(dir, "talk.go"): talk("main")}
}

// A project is a directory to run commands in. They can reach no module proxy.
type project struct {
	t     *testing.T
	dir   string
	env   []string
	stdin string
}

// newProject makes t parallel. The project is the module app.example, unless the
// sources have another go.mod, and its path has a space.
func newProject(t *testing.T, sources ...files) project {
	t.Parallel()
	p := project{t: t, dir: filepath.Join(t.TempDir(), "my app")}
	p.write(append([]files{{"go.mod": appModule}}, sources...)...)
	return p.with("L5NET_DEBUG=1", "GOPROXY=off", "GOSUMDB=off", "GOWORK=", "GOFLAGS=-modcacherw -buildvcs=false")
}

func (p project) write(sources ...files) {
	for _, source := range sources {
		require.NoError(p.t, source.writeTo(p.dir))
	}
}

func (p project) path(name string) string { return filepath.Join(p.dir, name) }

func (p project) with(env ...string) project {
	p.env = slices.Concat(p.env, env)
	return p
}

func (p project) in(dir string) project {
	p.dir = p.path(dir)
	return p
}

// command takes the name "l5" for the one under test.
func (p project) command(name string, args ...string) *exec.Cmd {
	if path := l5(p.t); name == "l5" {
		name = path
	}
	cmd := exec.Command(name, args...)
	cmd.Dir = p.dir
	cmd.Env = append(cmd.Environ(), p.env...)
	return cmd
}

type result struct {
	stdout, stderr string
	status         int
}

// try runs a command that may fail.
func (p project) try(name string, args ...string) result {
	p.t.Helper()
	var stdout, stderr strings.Builder
	cmd := p.command(name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(p.stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(p.t, err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (p project) run(name string, args ...string) result {
	p.t.Helper()
	r := p.try(name, args...)
	require.Zero(p.t, r.status, "%s %q\n%s%s", name, args, r.stdout, r.stderr)
	return r
}

func (p project) l5go(args ...string) result {
	p.t.Helper()
	return p.run("l5", append([]string{"go"}, args...)...)
}

// refuses requires that "l5 go" fails with one line, which has the advice.
func (p project) refuses(advice string, args ...string) {
	p.t.Helper()
	r := p.try("l5", append([]string{"go"}, args...)...)
	require.Equal(p.t, 1, r.status)
	require.Regexp(p.t, `^l5 go: .*`+regexp.QuoteMeta(advice)+`.*\n$`, r.stderr)
}

var dialLine = regexp.MustCompile(`op=dial .*?transport=(\w+)`)

// transport returns what carried the dials that were logged: "" in a plain program.
func (r result) transport() string {
	var all []string
	for _, match := range dialLine.FindAllStringSubmatch(r.stdout+r.stderr, -1) {
		all = append(all, match[1])
	}
	return strings.Join(slices.Compact(all), ",")
}

func (p project) requireShm(r result) {
	p.t.Helper()
	require.Equal(p.t, "shm", r.transport(), "%s%s", r.stdout, r.stderr)
}

// buildAndRun requires that "l5 go build" makes a program which upgrades, and returns its path.
func (p project) buildAndRun(args ...string) string {
	p.t.Helper()
	path := filepath.Join(p.t.TempDir(), "app")
	p.l5go(append([]string{"build", "-o", path}, args...)...)
	p.requireShm(p.run(path))
	return path
}

// requireUnchanged requires that f changes nothing below dirs.
func requireUnchanged(t *testing.T, f func(), dirs ...string) {
	t.Helper()
	look := func() map[string]string {
		state := map[string]string{}
		for _, dir := range dirs {
			require.NoError(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
				if err != nil {
					return err
				}
				content, _ := os.ReadFile(name) // a directory has none
				state[name] = fmt.Sprintf("%v %v %x", info.Mode(), info.ModTime(), sha256.Sum256(content))
				return nil
			}))
		}
		return state
	}
	before := look()
	f()
	require.Equal(t, before, look())
}

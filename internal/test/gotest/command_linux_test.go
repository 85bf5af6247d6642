//go:build !race

package gotest

import (
	"bufio"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBuild(t *testing.T) {
	p := newProject(t, program("."))
	out := filepath.Join(t.TempDir(), "app")
	requireUnchanged(t, func() { require.Zero(t, p.l5go("build", "-o", out)) }, p.dir)
	p.requireShm(p.run(out))
	require.Equal(t, "unix", p.with("L5NET_TRANSPORTS=unix").run(out).transport())

	require.NotRegexp(t, `/(compile|link|cgo|asm) `, p.l5go("build", "-x", "-o", out).stderr, "a second build has nothing to do")

	p.run("go", "build", "-o", out)
	require.Zero(t, p.run(out), "a plain build afterwards is plain")
}

func TestInstallSeveralPrograms(t *testing.T) {
	p := newProject(t, program("cmd/a"), program("cmd/b"), files{
		"cmd/offline/main.go": "package main\nfunc main() {}\n",
		"lib/talk.go":         talk("lib"),
	})
	bin := t.TempDir()
	p.with("GOBIN="+bin).l5go("install", "./...")
	p.requireShm(p.run(bin + "/a"))
	p.requireShm(p.run(bin + "/b"))
	require.Zero(t, p.run(bin+"/offline"))
}

const echoMain = `package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	Talk()
	fmt.Printf("%q\n", os.Args[1:])
	io.Copy(os.Stdout, os.Stdin)
}
`

func TestRun(t *testing.T) {
	p := newProject(t, files{"cmd/main.go": echoMain, "cmd/talk.go": talk("main")})
	p.stdin = "input"
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"run", "./cmd", "-overlay", "x.go", "a b"}, `["-overlay" "x.go" "a b"]`},
		{[]string{"run", "cmd/main.go", "cmd/talk.go", "-h", "x.go"}, `["-h" "x.go"]`},
		{[]string{"run", "-C", "cmd", "main.go", "talk.go"}, `[]`},
		{[]string{"-C=cmd", "run", "."}, `[]`},
	} {
		r := p.l5go(c.args...)
		p.requireShm(r)
		require.Equal(t, c.want+"\ninput", r.stdout)
	}
}

func TestMessagesAndStatusAreGos(t *testing.T) {
	p := newProject(t, files{
		"exit/main.go":    "package main\nimport (_ \"net\"; \"os\")\nfunc main() { println(\"err\"); os.Stdout.WriteString(\"out\"); os.Exit(3) }\n",
		"types/main.go":   "package main; import \"net\"; func main() { net.Dial(1) }\n",
		"syntax/main.go":  "package main\nimport \"net\"\nfunc main() { net. }\n",
		"clause/main.go":  "packag main\n",
		"missing/main.go": "package main\nimport (_ \"net\"; _ \"b.example/missing\")\n",
		"vet/a_test.go":   "package vet\nimport (_ \"net\"; \"testing\")\nfunc Test(t *testing.T) { t.Logf(\"%d\", \"\") }\n",
		"untested/a.go":   talk("untested"),
	})
	for _, args := range [][]string{
		{"run", "./exit"}, {"run", "./types"}, {"run", "./syntax"}, {"run", "./clause"}, {"run", "./missing"}, {"run"},
		{"build", "./absent"}, {"build", "-unknown"}, {"build", "-o"}, {"build", "./untested"},
		{"test", "./vet"}, {"test", "./untested"},
		{"-C", "..", "build"}, {"-C", "..", "build", "-h"}, {"-C", "..", "test", "-help"},
		{"version"}, {"list", "-m"}, {"unknown"},
	} {
		require.Equal(t, p.try("go", args...), p.try("l5", append([]string{"go"}, args...)...), "%q", args)
	}
}

func TestSIGTERMEndsGo(t *testing.T) {
	tmp := t.TempDir()
	p := newProject(t, files{"main.go": echoMain, "talk.go": talk("main")}).with("TMPDIR=" + tmp)
	cmd := p.command("l5", "go", "run", ".")
	_, err := cmd.StdinPipe() // Wait closes it, which ends the program
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.Error(t, cmd.Wait())
	require.Equal(t, 128+int(syscall.SIGTERM), cmd.ProcessState.ExitCode())
	left, err := filepath.Glob(tmp + "/l5go*")
	require.NoError(t, err)
	require.Empty(t, left)
}

// withOwnCache returns p with a GOCACHE that l5 has not seen. What go compiles is still shared.
func (p project) withOwnCache(dir string) project {
	l5(p.t)                                                              // so that the shared cache exists
	entries, err := filepath.Glob(goEnv(p.t, "GOCACHE") + "/[0-9a-ft]*") // with trim.txt
	require.NoError(p.t, err)
	require.NoError(p.t, os.MkdirAll(dir, 0o777))
	for _, entry := range entries {
		require.NoError(p.t, os.Symlink(entry, filepath.Join(dir, filepath.Base(entry))))
	}
	return p.with("GOCACHE=" + dir)
}

func TestTwoFirstBuildsAtOnce(t *testing.T) {
	cache := filepath.Join(t.TempDir(), "my cache")
	p := newProject(t, program(".")).withOwnCache(cache)
	failures := make(chan string)
	for _, name := range []string{"a", "b"} {
		cmd := p.command("l5", "go", "build", "-o", name)
		go func() {
			out, _ := cmd.CombinedOutput()
			failures <- string(out)
		}()
	}
	require.Empty(t, <-failures+<-failures)
	p.requireShm(p.run("./a"))
	p.requireShm(p.run("./b"))
	roots, err := os.ReadDir(cache + "/_l5net")
	require.NoError(t, err)
	require.Len(t, roots, 1)
}

func TestACacheInsideTheModuleHasNoPackages(t *testing.T) {
	p := newProject(t, program("."))
	p = p.withOwnCache(p.path("cache"))
	before := p.run("go", "list", "./...")
	p.buildAndRun()
	require.Equal(t, before, p.run("go", "list", "./..."))
}

func TestRefusals(t *testing.T) {
	p := newProject(t, program("."))
	p.refuses("narrow -coverpkg", "build", "-coverpkg=all")
	p.with("GOFLAGS=-linkshared").refuses("drop", "build")
	p.with("GOCACHE=relative").refuses("set GOCACHE", "build")
	p.refuses("run from another", "-C", goEnv(t, "GOROOT")+"/src/net", "test")
	require.NoFileExists(t, p.path("app.example"))
}

//go:build !race

package gotest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// importing asks its own l5net about a connection of package net.
var importing = files{"talk.go": talk("main"), "main.go": `package main

import (
	"fmt"

	"github.com/l5net/l5/l5net"
)

func main() {
	fmt.Print(l5net.Inspect(Talk()).Transport, " ", l5net.Snapshot().Connections[l5net.SHM])
}
`}

// requireOneL5net builds the program importing, and requires that it sees both ends of its connection.
func (p project) requireOneL5net(args ...string) {
	p.t.Helper()
	out := filepath.Join(p.t.TempDir(), "app")
	require.Contains(p.t, p.l5go(append([]string{"build", "-o", out}, args...)...).stderr, "gives way to that of l5")
	require.Equal(p.t, "shm 2", p.run(out).stdout)
}

func module(t *testing.T, dir string) files {
	source, err := readModule(dir)
	require.NoError(t, err)
	return source
}

func thisTree(t *testing.T) string {
	tree, err := filepath.Abs(root)
	require.NoError(t, err)
	return tree
}

func TestImportingByReplace(t *testing.T) {
	p := newProject(t, importing, files{"go.sum": module(t, root)["go.sum"]})
	p.run("go", "mod", "edit", "-replace="+l5Module+"="+thisTree(t))
	p.require(l5Module)
	requireUnchanged(t, func() { p.requireOneL5net() }, p.dir)

	p.run("go", "build", "-o", "plain")
	require.Equal(t, "plain: l5net "+version+", only where the program calls it\n", p.run("l5", "version", "plain").stdout)
}

func TestImportingFromAWorkspace(t *testing.T) {
	p := newProject(t, importing)
	p.run("go", "work", "init", ".", thisTree(t))
	p.requireOneL5net()
}

func TestImportingFromTheModuleCache(t *testing.T) {
	p := newProject(t, importing).withModules(module(t, root))
	p.require(l5Module)
	requireUnchanged(t, func() { p.requireOneL5net() }, p.dir, p.setting("GOMODCACHE"))

	requireUnchanged(t, func() { p.requireOneL5net("-mod=mod") }, p.dir)
	p.write(files{"main_test.go": "package main\nimport \"testing\"\nfunc Test(*testing.T) { main() }\n"})
	require.Contains(t, p.l5go("test", "-cover").stdout, "shm 2")

	p.run("cp", "go.mod", "other.mod")
	p.run("cp", "go.sum", "other.sum")
	p.requireOneL5net("-modfile=other.mod")

	p.run("go", "work", "init", ".")
	p.run("go", "list", "-deps") // which may write go.work.sum
	requireUnchanged(t, func() { p.requireOneL5net() }, p.dir)

	p = p.with("GOWORK=off")
	p.run("go", "mod", "vendor")
	requireUnchanged(t, func() { p.with("GOPROXY=off", "GOMODCACHE="+t.TempDir()).requireOneL5net() }, p.dir)
}

func TestImportingANewerL5net(t *testing.T) {
	p := newProject(t, files{"main.go": "package main\nimport \"" + l5Module + "/l5net\"\nfunc main() { l5net.Future() }\n"}).
		withModules(files{"go.mod": "module " + l5Module + "\ngo 1.26\n", "l5net/future.go": "package l5net\nfunc Future() {}\n"})
	p.require(l5Module)
	r := p.try("l5", "go", "build")
	require.Equal(t, 1, r.status)
	require.Regexp(t, `(?s)^l5 go: the l5net in \S*@`+version+` gives way.*undefined: l5net.Future`, r.stderr)
}

func TestImportingTheRelease(t *testing.T) {
	text, err := os.ReadFile(root + "/internal/tools/api/snapshot/commit")
	require.NoError(t, err)
	commit, tree := strings.TrimSpace(string(text)), t.TempDir()
	if exec.Command("git", "cat-file", "-e", commit).Run() != nil {
		t.Skip("needs a clone that has the released commit")
	}
	p := newProject(t, importing)
	p.run("git", "-C", thisTree(t), "archive", "-o", p.path("release.tar"), commit)
	p.run("tar", "-C", tree, "-xf", "release.tar")
	p = p.withModules(module(t, tree))
	p.with("GOPROXY=" + p.setting("GOPROXY") + "," + goEnv(t, "GOPROXY")).require(l5Module) // it has requirements of its own
	p.requireOneL5net()
}

//go:build !race

package gotest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUnusualSource(t *testing.T) {
	newProject(t, files{
		"main.go": "\uFEFF//line other.y:10\npackage main // import \"elsewhere\"\nfunc main() { Talk() }\n",
		"talk.go": talk("main"),
	}).buildAndRun()
}

func TestAProgramWithOnlyCgoFiles(t *testing.T) {
	needCgo(t)
	p := newProject(t, files{
		"lib/talk.go": talk("lib"),
		"server.go":   "package main\nimport \"C\"\nimport \"app.example/lib\"\nfunc main() { lib.Talk() }\n",
	})
	p.l5go("build", "server.go")
	p.requireShm(p.run("./server"))
}

func TestLinkedDirectories(t *testing.T) {
	p := newProject(t, program("."))
	links := t.TempDir()
	goroot, dir := filepath.Join(links, "it's go"), filepath.Join(links, "app")
	require.NoError(t, os.Symlink(goEnv(t, "GOROOT"), goroot))
	require.NoError(t, os.Symlink(p.dir, dir))
	p.dir = dir
	p.withOwnCache(t.TempDir()).with("GOROOT=" + goroot).buildAndRun()
}

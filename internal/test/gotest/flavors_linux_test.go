//go:build !race

package gotest

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func needCgo(t *testing.T) {
	if goEnv(t, "CGO_ENABLED") != "1" {
		t.Skip("needs cgo")
	}
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles standard packages again")
	}
}

func openELF(t *testing.T, path string) *elf.File {
	f, err := elf.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func TestRace(t *testing.T) {
	skipIfShort(t)
	needCgo(t)
	newProject(t, program(".")).buildAndRun("-race")
}

func TestStaticProgramsStayStatic(t *testing.T) {
	skipIfShort(t)
	p := newProject(t, program("."))
	for _, path := range []string{p.with("CGO_ENABLED=0").buildAndRun(), p.buildAndRun("-tags", "netgo,osusergo")} {
		require.False(t, slices.ContainsFunc(openELF(t, path).Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }))
	}
}

func TestBuildWithCoverage(t *testing.T) {
	data := t.TempDir()
	p := newProject(t, program(".")).with("GOCOVERDIR=" + data)
	p.buildAndRun("-cover")
	counters, err := os.ReadDir(data)
	require.NoError(t, err)
	require.NotEmpty(t, counters)
}

// One build has both flags, since each alone compiles the standard library again.
func TestATrimmedCrossBuildIsReproducible(t *testing.T) {
	skipIfShort(t)
	p := newProject(t, program(".")).with("GOARCH=arm64", "CGO_ENABLED=0")
	elsewhere := p.in("../elsewhere").withOwnCache(t.TempDir())
	elsewhere.write(program("."), files{"go.mod": appModule})
	p.l5go("build", "-trimpath", "-o", "app")
	elsewhere.l5go("build", "-trimpath", "-o", "app")

	require.Equal(t, elf.EM_AARCH64, openELF(t, p.path("app")).Machine)
	require.Contains(t, p.run("l5", "version", "app").stdout, "behind package net")
	p.run("cmp", "app", elsewhere.path("app"))
}

func TestAnotherSystemGetsAPlainBuild(t *testing.T) {
	skipIfShort(t)
	p := newProject(t, program("."))
	notice := p.with("GOOS=windows").l5go("build", "-o", "app.exe").stderr
	require.Equal(t, "l5 go: upgrades need Linux, so this build for windows gets no l5net\n", notice)
	require.Equal(t, result{stdout: "app.exe: no l5net\n", status: 1}, p.try("l5", "version", "app.exe"))
}

func TestBuildInfoIsThatOfAPlainBuild(t *testing.T) {
	p := newProject(t, program("."))
	p.run("git", "init")
	p.run("git", "add", ".")
	p.run("git", "-c", "user.name=test", "-c", "user.email=test@app.example", "-c", "commit.gpgsign=false", "commit", "-m", "test")
	got, err := buildinfo.ReadFile(p.buildAndRun("-buildvcs=true"))
	require.NoError(t, err)
	p.run("go", "build", "-buildvcs=true", "-o", "../plain")
	want, err := buildinfo.ReadFile(p.path("../plain"))
	require.NoError(t, err)
	require.Equal(t, want, got)
	require.Contains(t, got.String(), "vcs.modified=false")
}

func TestVersionOfFiles(t *testing.T) {
	p := newProject(t, program("."))
	stripped := p.buildAndRun("-ldflags=-s -w")
	require.Regexp(t, `: l5net .*, behind package net of go1\.\d+`, p.run("l5", "version", stripped).stdout)

	p.run("go", "build", "-o", "plain")
	r := p.try("l5", "version", "plain", "go.mod", stripped)
	require.Equal(t, 1, r.status)
	require.Regexp(t, `^plain: no l5net\n.*behind package net.*\n$`, r.stdout)
	require.Regexp(t, `^l5 version: .*go.mod.*\n$`, r.stderr)

	require.NotContains(t, p.run("l5", "version", l5(t)).stdout, "behind", "l5 has the stamp's source, and no stamp")
}

//go:build !race

package gotest

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// earlyModule talks while it is initialized, and its path sorts before the standard library's.
var earlyModule = files{
	"go.mod":  "module 0.example/dep\ngo 1.26\n",
	"talk.go": talk("dep"),
	"init.go": "package dep\nvar conn = Talk()\nfunc init() { Talk() }\n",
}

var usesEarlyModule = files{"main.go": "package main\nimport _ \"0.example/dep\"\nfunc main() {}\n"}

func TestADependencyThatTalksInInit(t *testing.T) {
	p := newProject(t, usesEarlyModule).withModules(earlyModule)
	p.require("0.example/dep")
	requireUnchanged(t, func() {
		require.Len(t, dialLine.FindAllString(p.run(p.buildAndRun()).stderr, -1), 2)
	}, p.dir, p.setting("GOMODCACHE"))
}

func TestVendor(t *testing.T) {
	p := newProject(t, usesEarlyModule)
	online := p.withModules(earlyModule)
	online.require("0.example/dep")
	online.run("go", "mod", "vendor")
	cache := t.TempDir()
	requireUnchanged(t, func() { p.with("GOMODCACHE=" + cache).buildAndRun() }, p.dir, cache)
}

func TestModModAddsWhatGoWould(t *testing.T) {
	p := newProject(t, usesEarlyModule).withModules(earlyModule)
	p.write(files{"other.mod": appModule})
	p.buildAndRun("-mod=mod", "-modfile=other.mod")
	require.Equal(t, appModule, p.run("cat", "go.mod").stdout)
	require.Equal(t, appModule+"\nrequire 0.example/dep "+version+"\n", strings.Replace(p.run("cat", "other.mod").stdout, " // indirect", "", 1))
}

func TestWorkspace(t *testing.T) {
	p := newProject(t, usesEarlyModule, files{"go.work": "go 1.26\nuse .\nuse ./dep\n"})
	p.in("dep").write(earlyModule)
	requireUnchanged(t, func() { p.buildAndRun() }, p.dir)
}

func TestAnOldGoLine(t *testing.T) {
	newProject(t, program("."), files{"go.mod": "module app.example\ngo 1.12\n"}).buildAndRun()
}

func TestFilesOutsideAModule(t *testing.T) {
	p := newProject(t, program("../loose")).in("../loose")
	p.buildAndRun("main.go", "talk.go")
	p.with("GO111MODULE=off").refuses("give the program a go.mod", "build")
}

// toolModule has the commands tool, which imports a standard package that can take l5net's import, and bare.
func toolModule() files {
	source := program("tool", "flag")
	maps.Copy(source, program("bare"))
	source["go.mod"] = "module b.example/tools\ngo 1.26\n"
	source["tool/main_test.go"] = "package main\nimport \"testing\"\nfunc Test(*testing.T) { Talk() }\n"
	return source
}

func TestAProgramInTheModuleCache(t *testing.T) {
	p := newProject(t).withModules(toolModule())
	p.run("go", "get", "b.example/tools/tool")
	requireUnchanged(t, func() {
		p.buildAndRun("b.example/tools/tool")
		p.requireShm(p.l5go("test", "-v", "b.example/tools/tool"))
		p.refuses("build it in a checkout", "build", "b.example/tools/bare")
	}, p.dir, p.setting("GOMODCACHE"))
}

func TestPathAtVersion(t *testing.T) {
	bin := t.TempDir()
	p := newProject(t).withModules(toolModule()).with("GOBIN=" + bin)
	requireUnchanged(t, func() {
		p.l5go("install", "b.example/tools/tool@latest")
		p.requireShm(p.run(bin + "/tool"))
		p.requireShm(p.l5go("run", "b.example/tools/tool@"+version, "an@argument"))
		require.NotZero(t, p.try("l5", "go", "install", "b.example/tools/tool@v1.9.9").status)
	}, p.dir)
}

// A switch to it would give a plain program. This one is not to be found.
func TestPathAtVersionIgnoresTheModulesToolchain(t *testing.T) {
	p := newProject(t, files{"go.mod": appModule + "toolchain go1.999.0\n"}).withModules(toolModule())
	p.requireShm(p.with("GOTOOLCHAIN=path").l5go("run", "b.example/tools/tool@"+version))
}

// The go in PATH is then an older one, which hands over to the module's.
func TestAToolchainLine(t *testing.T) {
	goroot, release := goEnv(t, "GOROOT"), goEnv(t, "GOVERSION")
	if !strings.HasPrefix(goroot, goEnv(t, "GOMODCACHE")) {
		t.Skip("needs a toolchain that GOTOOLCHAIN has downloaded")
	}
	path := strings.TrimPrefix(os.Getenv("PATH"), filepath.Join(goroot, "bin")+":")
	p := newProject(t, program("."), files{"go.mod": appModule + "toolchain " + release + "\n"}).
		with("PATH="+path, "GOROOT=", "GOTOOLCHAIN=auto", "GOSUMDB="+goEnv(t, "GOSUMDB"))
	require.Contains(t, p.run("l5", "version", p.buildAndRun()).stdout, release)
}

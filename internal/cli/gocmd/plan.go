package gocmd

import (
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// releases are those of Go whose package net has been read against netedits.go.
var releases = []string{"go1.26", "go1.27"}

// A planner turns an invocation into the go command that makes it with l5net.
type planner struct {
	invocation
	inForce map[string]string // the flags, with those of GOFLAGS
	release string
	env     goEnv
	graph   graph
	library library
	goroot  string // ours
	overlay *overlay
}

// plan returns the command for args, which needs the files in scratch.
func plan(args []string, release, scratch string) (cmd *exec.Cmd, err error) {
	p := planner{invocation: parse(args), release: release}
	if p.flags["h"] != "" || p.flags["help"] != "" {
		return exec.Command("go", args...), nil
	}
	survey, packages := surveyor{}, p.packages
	if p.byVersion() {
		if survey, packages, err = outsideModule(scratch, packages); err != nil {
			return nil, err
		}
	}
	if p.env, err = survey.environment(); err != nil {
		return nil, err
	}
	if p.env.GOOS != "linux" {
		notify("upgrades need Linux, so this build for " + p.env.GOOS + " gets no l5net")
		return exec.Command("go", args...), nil
	}
	p.inForce = p.withDefaults(p.env.GOFLAGS)
	if err := p.checkForm(); err != nil {
		return nil, err
	}
	if p.overlay, err = readOverlay(p.inForce["overlay"], scratch); err != nil {
		return nil, err
	}
	flags := p.selection()
	if p.verb == "test" {
		flags = append(flags, "-test")
	}
	if p.graph, err = survey.list(flags, packages); err != nil {
		return nil, err
	}
	withNet := p.graph
	if withNet.byPath["net"] == nil { // it is patched all the same, so that a program which the survey missed cannot link
		if withNet, err = survey.list(p.selection(), []string{"net"}); err != nil {
			return nil, err
		}
	}
	if p.library, err = loadLibrary(release); err != nil {
		return nil, err
	}
	if p.goroot, err = p.library.install(p.env); err != nil {
		return nil, err
	}
	if err := patchNet(p.overlay, withNet.byPath["net"], p.env.GOVERSION, p.library.stdImports); err != nil {
		return nil, err
	}
	if err := p.linkPrograms(); err != nil {
		return nil, err
	}
	overlay, err := p.overlay.save(p.env.GOROOT, p.goroot)
	if err != nil {
		return nil, err
	}
	return p.command(overlay), nil
}

// command runs the surveyed toolchain itself. A switch of toolchain would reset
// GOROOT, and so lose the patch.
func (p *planner) command(overlay string) *exec.Cmd {
	p.packages = p.graph.spellOut(p.packages)
	cmd := exec.Command(filepath.Join(p.env.GOROOT, "bin", "go"), p.args(overlay)...)
	cmd.Env = append(os.Environ(), "GOROOT="+p.goroot)
	if p.byVersion() || p.inForce["mod"] == "mod" { // it may see another go.mod than "go env" did
		cmd.Env = append(cmd.Env, "GOTOOLCHAIN=local")
	}
	return cmd
}

// checkForm refuses the builds that cannot work.
func (p *planner) checkForm() error {
	goVersion, _, _ := strings.Cut(p.env.GOVERSION, " ") // an experiment may follow
	coversNet := slices.ContainsFunc(strings.Split(p.inForce["coverpkg"], ","), func(pattern string) bool {
		return slices.Contains([]string{"all", "std", "...", "net", "net/..."}, pattern)
	})
	switch {
	case !slices.Contains(releases, version.Lang(goVersion)):
		return fmt.Errorf("this l5 supports %s, not %s: choose one with GOTOOLCHAIN, or update l5", strings.Join(releases, " and "), goVersion)
	case p.inForce["compiler"] == "gccgo":
		return errors.New("gccgo has a package net of its own: use -compiler=gc")
	case p.inForce["buildmode"] == "shared" || isOn(p.inForce["linkshared"]):
		return errors.New("a shared standard library is not supported: drop -buildmode=shared and -linkshared")
	case coversNet: // the cover tool ignores overlays
		return errors.New("package net cannot be covered and patched: narrow -coverpkg, as to ./... or your module")
	case p.env.GOMOD == "": // it would enforce the import comment of Go's copy of package unix
		return errors.New("GOPATH mode is not supported: give the program a go.mod, and set GO111MODULE=on")
	case within(p.env.GOMOD, p.env.GOROOT):
		return errors.New("this directory is in GOROOT: run from another, and name standard packages by their import paths")
	case !filepath.IsAbs(p.env.GOCACHE):
		return errors.New("there is no build cache: set GOCACHE to a directory")
	}
	return nil
}

func within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && dir != "" && filepath.IsLocal(rel)
}

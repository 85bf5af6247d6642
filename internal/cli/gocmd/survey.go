package gocmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A surveyor asks the go command about a build, without making it.
type surveyor struct {
	dir string   // empty for the current one
	env []string // in addition to this process's
}

// A goEnv is a part of "go env". GOROOT is that of the toolchain which go has chosen.
type goEnv struct{ GOROOT, GOVERSION, GOOS, GOARCH, GOCACHE, GOMODCACHE, GOFLAGS, GOMOD, GOWORK string }

// A goPackage is a part of what "go list" says. Under -test, a package that is
// compiled again for a test has the ImportPath "PATH [TESTED.test]".
type goPackage struct {
	ImportPath, Name, Dir string
	Standard, DepOnly     bool
	Match, Imports        []string
	GoFiles, CgoFiles     []string
	Module                *struct{ Version, Dir string }
}

const packageFields = "ImportPath,Name,Dir,Standard,DepOnly,Match,Imports,GoFiles,CgoFiles,Module"

// outsideModule returns a surveyor for packages of the form PATH@VERSION, and their
// paths. "go list" does not take that form, so they are added to a module in scratch.
func outsideModule(scratch string, packages []string) (s surveyor, paths []string, err error) {
	s = surveyor{dir: filepath.Join(scratch, "module"), env: []string{"GOWORK=off", "GO111MODULE=on"}}
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return s, nil, err
	}
	if _, err = s.output("mod", "init", "l5go"); err == nil {
		_, err = s.output(append([]string{"get"}, packages...)...)
	}
	for _, p := range packages {
		path, _, _ := strings.Cut(p, "@")
		paths = append(paths, path)
	}
	return s, paths, err
}

func (s surveyor) output(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.env...)
	said := new(progress)
	cmd.Stderr = said
	out, err := cmd.Output()
	if err != nil {
		_, _ = os.Stderr.Write(said.held)
	}
	return out, err
}

// progress shows downloads as they start. It holds the rest, which the real
// command would say again.
type progress struct{ line, held []byte }

func (p *progress) Write(b []byte) (int, error) {
	for _, c := range b {
		if p.line = append(p.line, c); c != '\n' {
			continue
		}
		if bytes.HasPrefix(p.line, []byte("go: downloading ")) {
			_, _ = os.Stderr.Write(p.line)
		} else {
			p.held = append(p.held, p.line...)
		}
		p.line = nil
	}
	return len(b), nil
}

func (s surveyor) environment() (env goEnv, err error) {
	out, err := s.output("env", "-json", "GOROOT", "GOVERSION", "GOOS", "GOARCH", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOMOD", "GOWORK")
	if err == nil {
		err = json.Unmarshal(out, &env)
	}
	return env, err
}

// A graph is a build's packages, each after those that it imports.
type graph struct {
	all    []*goPackage
	byPath map[string]*goPackage
}

// list leaves faults in the packages for the real command to report.
func (s surveyor) list(flags, packages []string) (graph, error) {
	out, err := s.output(slices.Concat(
		[]string{"list", "-e", "-deps", "-json=" + packageFields, "-buildvcs=false", "-pgo=off"}, flags, []string{"--"}, packages)...)
	g := graph{byPath: map[string]*goPackage{}}
	for d := json.NewDecoder(bytes.NewReader(out)); err == nil && d.More(); {
		p := new(goPackage)
		if err = d.Decode(p); err != nil {
			err = fmt.Errorf("reading go list: %w", err)
		}
		g.all, g.byPath[p.ImportPath] = append(g.all, p), p
	}
	return g, err
}

// reach returns the plain paths of program and all that it imports, but not through
// the packages at which stop holds.
func (g graph) reach(program *goPackage, stop func(path string) bool) map[string]bool {
	paths, seen := map[string]bool{}, map[*goPackage]bool{}
	var visit func(p *goPackage)
	visit = func(p *goPackage) {
		if p == nil || seen[p] {
			return
		}
		path, _, _ := strings.Cut(p.ImportPath, " ")
		if seen[p], paths[path] = true, true; !stop(path) {
			for _, imported := range p.Imports {
				visit(g.byPath[imported])
			}
		}
	}
	visit(program)
	return paths
}

// spellOut replaces each pattern for standard packages with their paths. The go
// command does not follow a GOROOT's links to look for them.
func (g graph) spellOut(patterns []string) (spelled []string) {
	for _, pattern := range patterns {
		var paths []string
		standard := true
		for _, p := range g.all {
			if slices.Contains(p.Match, pattern) && !strings.Contains(p.ImportPath, " ") {
				paths, standard = append(paths, p.ImportPath), standard && p.Standard
			}
		}
		if slices.Sort(paths); !standard || len(paths) == 0 {
			paths = []string{pattern}
		}
		spelled = append(spelled, paths...)
	}
	return spelled
}

package gocmd

import (
	"fmt"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
)

// stdAnchors are standard packages that the library does not import, in the
// order in which they can take the import for a program that cannot.
var stdAnchors = []string{"testing/internal/testdeps", "runtime/coverage", "crypto/x509", "net/textproto", "os/signal", "flag", "bufio"}

// linkPrograms gives each program that uses package net an import of the library,
// which package net itself cannot have.
func (p *planner) linkPrograms() error {
	imports := map[string][]string{} // by file
	var notices []string
	aliases := false
	for _, program := range p.graph.all {
		if program.Name != "main" || program.DepOnly || p.verb == "test" && !strings.HasSuffix(program.ImportPath, ".test") {
			continue
		}
		has := p.graph.reach(program, p.library.isPublic)
		usesNet := has["net"]
		for path := range has {
			if p.library.isPublic(path) {
				usesNet, aliases = true, true
			} else if p.library.has(path) {
				return fmt.Errorf("%s uses l5net's internal packages: build it with go itself", program.ImportPath)
			}
		}
		if !usesNet {
			continue
		}
		file := p.anchor(program, has)
		if file == "" {
			return fmt.Errorf("%s has no file that can be overlaid: build it in a checkout, and without -cover", program.ImportPath)
		}
		imports[file] = append(imports[file], stdPrefix+"l5net")
		for _, t := range takers {
			if t.isIn(has) {
				if notices = append(notices, t.notice(program.ImportPath)); t.breaks {
					imports[file] = append(imports[file], tcpByDefault)
				}
			}
		}
	}
	if aliases {
		if err := p.aliasOwnCopy(); err != nil {
			return err
		}
	}
	for file, paths := range imports {
		if err := addImports(p.overlay, file, paths); err != nil {
			return err
		}
	}
	for _, notice := range notices {
		notify(notice)
	}
	return nil
}

// anchor returns the file that takes program's import, or "". It is one of the
// program's own, unless the go command would ignore or refuse its overlay.
func (p *planner) anchor(program *goPackage, has map[string]bool) string {
	own, files := program, slices.Concat(program.GoFiles, program.CgoFiles)
	if p.verb == "test" {
		if own = p.graph.byPath[strings.TrimSuffix(program.ImportPath, ".test")]; own != nil {
			files = slices.Concat(own.XTestGoFiles, own.TestGoFiles)
		}
	} else if p.covers() {
		own, has["runtime/coverage"] = nil, true // which go list leaves out of Imports
	}
	if own != nil && len(files) > 0 && !own.Standard && !within(own.Dir, p.env.GOMODCACHE) {
		return filepath.Join(own.Dir, files[0])
	}
	for _, path := range stdAnchors {
		if std := p.graph.byPath[path]; has[path] && std != nil {
			return filepath.Join(std.Dir, std.GoFiles[0])
		}
	}
	return ""
}

func (p *planner) covers() bool {
	return p.inForce["cover"] != "" || p.inForce["covermode"] != "" || p.inForce["coverpkg"] != ""
}

// addImports puts blank imports on the line of file's package clause, so that no line moves.
func addImports(o *overlay, file string, paths []string) error {
	source, err := o.read(file)
	if err != nil {
		return err
	}
	fset := token.NewFileSet()
	parsed, err := parser.ParseFile(fset, file, source, parser.PackageClauseOnly)
	if err != nil {
		return nil // the go command reports it
	}
	var text string
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		text += fmt.Sprintf("; import _ %q", path)
	}
	o.write(file, slices.Insert(source, fset.PositionFor(parsed.Name.End(), false).Offset, []byte(text)...))
	return nil
}

package gocmd

import (
	"fmt"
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
	programs := slices.DeleteFunc(slices.Clone(p.graph.all), func(pkg *goPackage) bool {
		return pkg.Name != "main" || pkg.DepOnly || p.verb == "test" && !strings.HasSuffix(pkg.ImportPath, ".test")
	})
	var notices []string
	aliases := false
	for _, program := range programs {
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
		anchor := p.anchor(program, has)
		if anchor == nil {
			return fmt.Errorf("%s has no package that can take l5net's import: build it in a checkout, and without -cover", program.ImportPath)
		}
		imported := stdPrefix + "l5net"
		for _, t := range takers {
			if t.isIn(has) {
				if notices = append(notices, t.notice(program.ImportPath)); t.breaks {
					imported = tcpByDefault
				}
			}
		}
		if imported == tcpByDefault && anchor.Standard && len(programs) > 1 {
			return fmt.Errorf("%s must stay on TCP, and in this build would keep the other programs there too: build it alone", program.ImportPath)
		}
		p.addImport(anchor, imported)
	}
	if aliases {
		if err := p.aliasOwnCopy(); err != nil {
			return err
		}
	}
	for _, notice := range notices {
		notify(notice)
	}
	return nil
}

// anchor returns the package that takes program's import, or nil. It is the program's
// own, unless the go command would refuse its overlay, or the cover tool ignore it.
func (p *planner) anchor(program *goPackage, has map[string]bool) *goPackage {
	own := program
	if p.verb == "test" {
		own = p.graph.byPath[strings.TrimSuffix(program.ImportPath, ".test")]
	} else if p.covers() {
		own, has["runtime/coverage"] = nil, true // which go list leaves out of Imports
	}
	if own != nil && !own.Standard && !within(own.Dir, p.env.GOMODCACHE) {
		return own
	}
	for _, path := range stdAnchors {
		if std := p.graph.byPath[path]; has[path] && std != nil {
			return std
		}
	}
	return nil
}

func (p *planner) covers() bool {
	return isOn(p.inForce["cover"]) || p.inForce["covermode"] != "" || p.inForce["coverpkg"] != ""
}

// addImport gives anchor one more file. An edit of a file that it has would put
// the name of our copy into the compiler's and vet's messages.
func (p *planner) addImport(anchor *goPackage, imported string) {
	file, name, cgo := "zz_l5go.go", anchor.Name, ""
	if p.verb == "test" && !anchor.Standard {
		file, name = "zz_l5go_test.go", name+"_test"
	} else if len(anchor.GoFiles) == 0 {
		cgo = `import "C"` // or a program that is named by its files would get this one's name
	}
	p.overlay.write(filepath.Join(anchor.Dir, file), fmt.Appendf(nil, "package %s\n\nimport _ %q\n%s\n", name, imported, cgo))
	if anchor.ImportPath == "command-line-arguments" {
		dir, _ := filepath.Split(p.packages[0]) // all files must spell it alike
		p.packages = append(slices.Clip(p.packages), dir+file)
	}
}

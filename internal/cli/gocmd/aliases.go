package gocmd

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// aliasOwnCopy replaces the l5net that a program imports with aliases of the library.
// The process then has one l5net, whichever release the program names: one budget,
// one Snapshot, and an Inspect that knows every connection.
func (p *planner) aliasOwnCopy() error {
	own := slices.DeleteFunc(slices.Clone(p.graph.all), func(pkg *goPackage) bool {
		return !p.library.isPublic(pkg.ImportPath) || len(pkg.GoFiles) == 0 // the go command reports a missing one
	})
	if len(own) == 0 {
		return nil
	}
	m := own[0].Module
	if m == nil || m.Version != p.release {
		notify(fmt.Sprintf("the l5net in %s gives way to that of l5, version %s", filepath.Dir(own[0].Dir), p.release))
	}
	var from, to string
	if m != nil && within(m.Dir, p.env.GOMODCACHE) {
		from, to = m.Dir, filepath.Join(p.goroot, fmt.Sprintf("module-%.8x", sha256.Sum256([]byte(m.Dir))))
		if err := p.moveOutOfCache(m.Version, from, to); err != nil {
			return err
		}
	}
	for _, pkg := range own {
		dir := to + strings.TrimPrefix(pkg.Dir, from)
		for _, file := range pkg.GoFiles {
			p.overlay.remove(filepath.Join(dir, file))
		}
		source, err := p.library.aliases(strings.TrimPrefix(pkg.ImportPath, module+"/"))
		if err != nil {
			return err
		}
		p.overlay.write(filepath.Join(dir, pkg.GoFiles[0]), source)
	}
	return nil
}

// moveOutOfCache has the build reach l5net's module by a link, since the go command
// takes no overlay for the module cache.
func (p *planner) moveOutOfCache(version, dir, name string) error {
	if p.byVersion() {
		return errors.New("a program that imports l5net cannot be named with @version: build it in a checkout")
	}
	file := p.env.GOWORK
	if file == "" || file == "off" {
		file = cmp.Or(p.inForce["modfile"], p.env.GOMOD)
	}
	file, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	text, err := p.overlay.read(file)
	if err != nil {
		return err
	}
	p.overlay.write(file, fmt.Appendf(text, "\nreplace %s %s => %q\n", module, version, name))
	return link(dir, name)
}

// aliases returns a package that has all the exported names of the one in dir.
func (l *library) aliases(dir string) ([]byte, error) {
	keywords := map[string]token.Token{}
	for name, source := range l.files {
		if path.Dir(name) != dir {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			declared(decl, func(name *ast.Ident, keyword token.Token) {
				if name.IsExported() {
					keywords[name.Name] = keyword
				}
			})
		}
	}
	source := fmt.Appendf(nil, "package %s\n\nimport library %q\n\n", path.Base(dir), stdPrefix+dir)
	for _, name := range slices.Sorted(maps.Keys(keywords)) {
		source = fmt.Appendf(source, "%v %s = library.%[2]s\n", keywords[name], name)
	}
	return source, nil
}

// declared visits decl's package-level names, each with the keyword of its alias.
func declared(decl ast.Decl, visit func(*ast.Ident, token.Token)) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		if decl.Recv == nil {
			visit(decl.Name, token.VAR)
		}
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				visit(spec.Name, decl.Tok)
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					visit(name, decl.Tok)
				}
			}
		}
	}
}

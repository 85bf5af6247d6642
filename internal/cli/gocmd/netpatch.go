package gocmd

import (
	_ "embed"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed patch/net.go
var netAddition string

// patchNet adds the hooks to package net, and blank imports of stdImports.
func patchNet(o *overlay, net *goPackage, goVersion string, stdImports []string) error {
	p := netPatch{fields: maps.Clone(netFields), prologues: maps.Clone(netPrologues)}
	for _, name := range slices.Concat(net.GoFiles, net.CgoFiles) {
		if err := p.edit(o, filepath.Join(net.Dir, name)); err != nil {
			return err
		}
	}
	for _, missing := range slices.Concat(slices.Sorted(maps.Keys(p.fields)), slices.Sorted(maps.Keys(p.prologues))) {
		p.surprises = append(p.surprises, "it lacks "+missing)
	}
	if len(p.surprises) > 0 {
		return fmt.Errorf("package net of %s is not as this l5 expects (%s): choose a released Go with GOTOOLCHAIN, or update l5", goVersion, p.surprises[len(p.surprises)-1])
	}
	var imports string
	for _, path := range stdImports {
		imports += fmt.Sprintf("import _ %q\n", path)
	}
	o.write(filepath.Join(net.Dir, "l5net.go"), []byte(constraint.ReplaceAllStringFunc(netAddition, toStdTags.Replace)))
	o.write(filepath.Join(net.Dir, "l5net_link.go"), fmt.Appendf(nil, stampUseSource, imports, stdPrefix+"internal/nethook"))
	return nil
}

// A netPatch has the edits that are yet to be made.
type netPatch struct {
	fields, prologues map[string]string
	surprises         []string
}

// edit finds its places by the syntax tree, and inserts text within lines, so that none moves.
func (p *netPatch) edit(o *overlay, name string) error {
	source, err := o.read(name)
	if err != nil {
		return err
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, name, source, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	inserts := map[token.Pos]string{}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.TypeSpec:
			if s, ok := node.Type.(*ast.StructType); ok && p.fields[node.Name.Name] != "" {
				inserts[s.Fields.Closing] = p.fields[node.Name.Name]
				delete(p.fields, node.Name.Name)
			}
		case *ast.FuncDecl:
			name, signature := describe(node)
			if prologue := p.prologues[signature]; prologue != "" && node.Body != nil {
				inserts[node.Body.Lbrace+1] = prologue + ";"
				delete(p.prologues, signature)
			} else if namesTCP(node) && !slices.Contains(netUntouched, name) {
				p.surprises = append(p.surprises, "it has "+signature)
			}
			return false
		}
		return true
	})
	for _, at := range slices.Backward(slices.Sorted(maps.Keys(inserts))) {
		source = slices.Insert(source, fset.PositionFor(at, false).Offset, []byte(inserts[at])...)
		o.write(name, source)
	}
	return nil
}

// describe returns f's name, as "conn.Read", and its declaration without the body.
func describe(f *ast.FuncDecl) (name, signature string) {
	name, signature = f.Name.Name, f.Name.Name+strings.TrimPrefix(types.ExprString(f.Type), "func")
	if f.Recv == nil {
		return name, "func " + signature
	}
	receiver := strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")
	return receiver + "." + name, strings.Replace(types.ExprString(&ast.FuncType{Params: f.Recv}), "(", " (", 1) + " " + signature
}

func namesTCP(f *ast.FuncDecl) (names bool) {
	ast.Inspect(f, func(node ast.Node) bool {
		var typ ast.Expr
		switch node := node.(type) { // "conn" is also a name for variables
		case *ast.StarExpr:
			typ = node.X
		case *ast.Field:
			typ = node.Type
		case *ast.CompositeLit:
			typ = node.Type
		}
		if id, ok := typ.(*ast.Ident); ok && slices.Contains([]string{"conn", "TCPConn", "TCPListener"}, id.Name) {
			names = true
		}
		return true
	})
	return names
}

package l5net_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

// aliasComments returns the doc comment of each of the package's type aliases.
func aliasComments(t *testing.T) map[string]string {
	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	comments := map[string]string{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		require.NoError(t, err)
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.TYPE {
				if spec := decl.Specs[0].(*ast.TypeSpec); spec.Assign.IsValid() {
					comments[spec.Name.Name] = decl.Doc.Text()
				}
			}
		}
	}
	return comments
}

// go doc shows no field or method of an alias, so its comment has to.
func TestAliasesDocumentTheirFieldsAndMethods(t *testing.T) {
	comments := aliasComments(t)
	types := map[string]reflect.Type{
		"Config": reflect.TypeFor[l5net.Config](), "Info": reflect.TypeFor[l5net.Info](), "Outcome": reflect.TypeFor[l5net.Outcome](),
		"Stats": reflect.TypeFor[l5net.Stats](), "Transport": reflect.TypeFor[l5net.Transport](),
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(types)), slices.Collect(maps.Keys(comments)))
	unqualified := strings.NewReplacer("link.", "", "negotiate.", "")
	for name, typ := range types {
		for method := range reflect.PointerTo(typ).Methods() {
			assert.Contains(t, comments[name], "\t"+method.Name+"(", "a method of %s", name)
		}
		if typ.Kind() != reflect.Struct {
			continue
		}
		for field := range typ.Fields() {
			line := `\t` + field.Name + ` +`
			if !field.Anonymous {
				line += regexp.QuoteMeta(unqualified.Replace(field.Type.String())) + `\s`
			}
			if field.IsExported() {
				assert.Regexp(t, line, comments[name], "a field of %s", name)
			}
		}
	}
}

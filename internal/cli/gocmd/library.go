package gocmd

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Source has the library's directories, as they are in its module. The module's root package sets it.
var Source fs.FS

const (
	module = "github.com/l5net/l5"

	// stdPrefix takes the place of the module's path. Go initializes packages in the order
	// of their paths, as far as their imports allow. This one sorts first, and package
	// net gets all its other imports. So the hooks are set before any package can dial.
	stdPrefix = "0-l5net/"

	// The library's one dependency is in every Go distribution, for Go's own commands.
	unixPackage, unixInGo = "golang.org/x/sys/unix", "cmd/vendor/golang.org/x/sys/unix"

	// tcpByDefault is what a program imports in place of the library, to make TCP its default.
	tcpByDefault = stdPrefix + "tcpbydefault"
)

// A library is package l5net and all that it imports, made into standard packages.
type library struct {
	dirs       []string          // of its packages, from the module's root
	files      map[string]string // likewise
	stdImports []string          // all that it imports besides net and itself
}

var (
	toStdPaths = strings.NewReplacer(
		`"`+module+`/`, `"`+stdPrefix,
		`"`+unixPackage+`"`, `"`+stdPrefix+`unix"`,
		"tag nordma", "tag nordma or netgo",
	)

	// A program whose package net has no cgo is meant to be static, and stays so.
	toStdTags  = strings.NewReplacer("l5patch", "linux", "nordma", "(nordma || netgo)")
	constraint = regexp.MustCompile(`(?m)^//go:build .*`)
)

func loadLibrary(release string) (library, error) {
	l := library{dirs: []string{"l5net"}, stdImports: []string{stdPrefix + "unix"}, files: map[string]string{
		"internal/nethook/stamp.go":    fmt.Sprintf(stampSource, stamp(release)),
		"tcpbydefault/tcpbydefault.go": fmt.Sprintf(tcpByDefaultSource, stdPrefix+"l5net", stdPrefix+"internal/nethook", whyTCP),
	}}
	for i := 0; i < len(l.dirs); i++ {
		entries, err := fs.ReadDir(Source, l.dirs[i])
		if err != nil {
			return l, err
		}
		for _, entry := range entries {
			if entry.IsDir() || strings.HasSuffix(entry.Name(), "_test.go") {
				continue
			}
			if err := l.add(path.Join(l.dirs[i], entry.Name())); err != nil {
				return l, err
			}
		}
	}
	slices.Sort(l.stdImports)
	l.stdImports = slices.Compact(l.stdImports)
	return l, nil
}

func (l *library) add(name string) error {
	source, err := fs.ReadFile(Source, name)
	if l.files[name] = constraint.ReplaceAllStringFunc(toStdPaths.Replace(string(source)), toStdTags.Replace); err != nil || path.Ext(name) != ".go" {
		return err
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		return err
	}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		switch dir, ours := strings.CutPrefix(imported, module+"/"); {
		case ours && !slices.Contains(l.dirs, dir):
			l.dirs = append(l.dirs, dir)
		case !ours && !slices.Contains([]string{"C", "net", "unsafe", unixPackage}, imported):
			l.stdImports = append(l.stdImports, imported)
		}
	}
	return nil
}

// has reports whether the library has the package that a module imports as path.
func (l *library) has(path string) bool {
	dir, ours := strings.CutPrefix(path, module+"/")
	return ours && slices.Contains(l.dirs, dir)
}

func (l *library) isPublic(path string) bool {
	return l.has(path) && !strings.Contains(path, "/internal/")
}

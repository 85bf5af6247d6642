package gocmd

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Package net gets the library's imports, and an anchor imports the library.
func TestTheLibraryMakesNoImportCycle(t *testing.T) {
	l, err := loadLibrary("v1.0.0")
	require.NoError(t, err, "source.go must embed all that l5net imports")
	imports := slices.Clone(l.stdImports)
	imports[slices.Index(imports, stdPrefix+"unix")] = unixPackage
	assert.NotContains(t, listForLinux(t, imports...).byPath, "net")

	below, anchors := listForLinux(t, append(imports, "net")...), listForLinux(t, stdAnchors...)
	for _, anchor := range stdAnchors {
		assert.NotEmpty(t, anchors.byPath[anchor].GoFiles, anchor)
		assert.NotContains(t, below.byPath, anchor)
	}
}

func TestAliases(t *testing.T) {
	l := library{files: map[string]string{
		"other/other.go": "package other; func Elsewhere() {}",
		"l5net/l5net.go": "package l5net; type T int; func (T) Method() {}; func F() {}; const A, b = 1, 2; var V, w int",
	}}
	source, err := l.aliases("l5net")
	require.NoError(t, err)
	assert.Equal(t, `package l5net

import library "0-l5net/l5net"

const A = library.A
var F = library.F
type T = library.T
var V = library.V
`, string(source))
}

// Package releasetest holds this tree against binaries that are built from the
// released commit. It has only tests.
package releasetest

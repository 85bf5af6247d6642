package gocmd

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// listForLinux lists packages as a build for Linux has them.
func listForLinux(t *testing.T, packages ...string) graph {
	g, err := surveyor{env: []string{"GOOS=linux"}}.list(nil, packages)
	require.NoError(t, err)
	return g
}

func TestThePatchMovesNoLine(t *testing.T) {
	net := listForLinux(t, "net").byPath["net"]
	o, err := readOverlay("", t.TempDir())
	require.NoError(t, err)
	require.NoError(t, patchNet(o, net, "go1.26.0", nil))
	require.Contains(t, o.changed, filepath.Join(net.Dir, "tcpsock.go"))
	for name, patched := range o.changed {
		if original, err := os.ReadFile(name); err == nil {
			assert.Equal(t, bytes.Count(original, []byte("\n")), bytes.Count(patched, []byte("\n")), name)
		}
	}
}

func TestAnUnexpectedPackageNet(t *testing.T) {
	net := listForLinux(t, "net").byPath["net"]
	const closeRead = "func (c *TCPConn) CloseRead() error {"
	for _, c := range []struct{ old, changed, want string }{
		{closeRead, "func (c *TCPConn) CloseRead(how int) error {", "it lacks func (c *TCPConn) CloseRead() error"},
		{closeRead, "func (tc *TCPConn) CloseRead() error {", "it lacks func (c *TCPConn) CloseRead() error"},
		{"type TCPListener struct", "type tcpListener struct", "it lacks TCPListener"},
		{closeRead, "func (c *TCPConn) Peek() {}\n" + closeRead, "it has func (c *TCPConn) Peek()"},
		{closeRead, "func (c TCPConn) Peek() {}\n" + closeRead, "it has func (c TCPConn) Peek()"},
		{closeRead, "func adopt(fd *netFD) Conn { return &TCPConn{conn{fd}} }\n" + closeRead, "it has func adopt(fd *netFD) Conn"},
	} {
		name, replacement := filepath.Join(net.Dir, "tcpsock.go"), filepath.Join(t.TempDir(), "tcpsock.go")
		source, err := os.ReadFile(name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(replacement, []byte(strings.Replace(string(source), c.old, c.changed, 1)), 0o600))
		o := &overlay{Replace: map[string]string{name: replacement}, changed: map[string][]byte{}}
		assert.EqualError(t, patchNet(o, net, "go1.26.0", nil),
			"package net of go1.26.0 is not as this l5 expects ("+c.want+"): choose a released Go with GOTOOLCHAIN, or update l5")
	}
}

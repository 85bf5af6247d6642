//go:build !race

package gotest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALibraryThatTakesDescriptors(t *testing.T) {
	const nbio = "github.com/lesismal/nbio"
	p := newProject(t, program("taker", nbio), program("other")).withModules(files{
		"go.mod":  "module " + nbio + "\ngo 1.26\n",
		"talk.go": talk("nbio"),
		"init.go": "package nbio\nfunc init() { Talk() }\n",
	})
	p.require(nbio)
	notice := p.l5go("build", "-o", "bin/", "./...").stderr
	require.Regexp(t, `^l5 go: app.example/taker has `+nbio+`, .*stay on TCP.*L5NET_TRANSPORTS=.*\n$`, notice)

	r := p.run("bin/taker")
	require.Equal(t, "tcp", r.transport())
	require.Contains(t, r.stderr, "a library that takes descriptors")
	require.Contains(t, p.run("l5", "version", "bin/taker").stdout, "TCP, by default")
	p.requireShm(p.with("L5NET_TRANSPORTS=shm,tcp").run("bin/taker"))

	p.requireShm(p.run("bin/other"))
	require.NotContains(t, p.run("l5", "version", "bin/other").stdout, "TCP")
	p.refuses("build it alone", "build", "-cover", "-o", "bin/", "./...")
}

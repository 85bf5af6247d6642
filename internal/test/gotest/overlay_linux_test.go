//go:build !race

package gotest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (p project) writeOverlay(replace map[string]string) {
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	require.NoError(p.t, err)
	p.write(files{"overlay.json": string(text)})
}

func TestTheUsersOverlay(t *testing.T) {
	p := newProject(t, files{
		"main.go":   "package main\nfunc main() {}\n",
		"broken.go": "package broken\n",
		"main.txt":  "package main\nfunc main() { Talk() }\n",
		"talk.txt":  talk("main"),
	})
	p.writeOverlay(map[string]string{"main.go": "main.txt", p.path("talk.go"): p.path("talk.txt"), "broken.go": ""})
	p.buildAndRun("-overlay", "overlay.json")
	p.with("GOFLAGS=-buildvcs=false -overlay=overlay.json").buildAndRun()
	p.refuses("reading -overlay", "build", "-overlay=absent.json")
}

func TestAnUnexpectedPackageNetIsRefused(t *testing.T) {
	goroot := goEnv(t, "GOROOT")
	if strings.HasPrefix(goroot, goEnv(t, "GOMODCACHE")) {
		t.Skip("go takes no overlay for a toolchain that it has downloaded")
	}
	p := newProject(t, program("."), files{"peek.txt": "package net\nfunc (c *TCPConn) Peek() {}\n"})
	p.writeOverlay(map[string]string{goroot + "/src/net/peek.go": "peek.txt"})
	p.refuses("(it has func (c *TCPConn) Peek())", "build", "-overlay=overlay.json")
}

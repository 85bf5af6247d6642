package gocmd

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCheckForm(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		env    goEnv
		line   string
		advice string // empty if the form is accepted
	}{
		{env: goEnv{GOVERSION: "go1.27rc1"}},
		{env: goEnv{GOVERSION: "go1.26.1 X:jsonv2"}},
		{env: goEnv{GOVERSION: "go1.26.1-X:jsonv2"}},
		{env: goEnv{GOVERSION: "go1.25.9"}, advice: "GOTOOLCHAIN"},
		{env: goEnv{GOVERSION: "go1.28-devel_abc"}, advice: "update l5"},
		{env: goEnv{GOVERSION: "devel +abc"}, advice: "GOTOOLCHAIN"},
		{env: goEnv{GOCACHE: "off"}, advice: "set GOCACHE"},
		{env: goEnv{GOMOD: filepath.Join(dir, "go", "src", "go.mod")}, advice: "run from another"},
		{env: goEnv{GOMOD: filepath.Join(dir, "gopher", "go.mod")}},
		{line: "-compiler gccgo", advice: "-compiler=gc"},
		{line: "-buildmode=shared", advice: "drop"},
		{line: "-buildmode=c-shared"},
		{env: goEnv{GOFLAGS: "-linkshared=1"}, advice: "drop"},
		{env: goEnv{GOFLAGS: "-linkshared"}, line: "-linkshared=false"},
		{line: "-coverpkg=./...,net/...", advice: "narrow"},
		{line: "-coverpkg=./...,net/http"},
	} {
		p := planner{invocation: parse(strings.Fields("build " + c.line)), env: goEnv{
			GOROOT:    filepath.Join(dir, "go"),
			GOVERSION: cmp.Or(c.env.GOVERSION, "go1.26.0"),
			GOCACHE:   cmp.Or(c.env.GOCACHE, dir),
			GOMOD:     cmp.Or(c.env.GOMOD, os.DevNull),
		}}
		p.inForce = p.withDefaults(c.env.GOFLAGS)
		if err := p.checkForm(); c.advice == "" {
			assert.NoError(t, err, "%+v", c)
		} else {
			assert.ErrorContains(t, err, c.advice, "%+v", c)
		}
	}
}

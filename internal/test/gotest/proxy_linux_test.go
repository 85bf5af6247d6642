//go:build !race

package gotest

import (
	"archive/zip"
	"bytes"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// version is that of every published module.
const version = "v1.0.0"

// withModules returns p with an empty module cache, and a proxy that has the
// modules, and after them those that this tree needs.
//
// "go test" puts its own toolchain first in PATH, so that is not downloaded again.
func (p project) withModules(modules ...files) project {
	proxy := p.t.TempDir()
	for _, source := range modules {
		path := strings.Fields(source["go.mod"])[1]
		var zipped bytes.Buffer
		archive := zip.NewWriter(&zipped)
		for name, content := range source {
			w, err := archive.Create(path + "@" + version + "/" + name)
			require.NoError(p.t, err)
			_, err = w.Write([]byte(content))
			require.NoError(p.t, err)
		}
		require.NoError(p.t, archive.Close())
		require.NoError(p.t, files{
			"list":            version + "\n",
			version + ".info": `{"Version":"` + version + `"}`,
			version + ".mod":  source["go.mod"],
			version + ".zip":  zipped.String(),
		}.writeTo(filepath.Join(proxy, path, "@v")))
	}
	return p.with("GOMODCACHE="+p.t.TempDir(), "GOPROXY=file://"+proxy+",file://"+goEnv(p.t, "GOMODCACHE")+"/cache/download")
}

// require adds a published module to go.mod, with what the project's imports need.
func (p project) require(path string) {
	p.t.Helper()
	p.run("go", "mod", "edit", "-require="+path+"@"+version)
	p.run("go", "list", "-mod=mod", "-deps", "./...")
}

func (p project) setting(name string) string {
	return strings.TrimSpace(p.run("go", "env", name).stdout)
}

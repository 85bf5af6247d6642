//go:build !race

package gotest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	root     = "../../.."
	l5Module = "github.com/l5net/l5"
)

// shared is a directory that lasts for all the tests.
var shared string

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "L5NET_") {
			os.Unsetenv(name)
		}
	}
	var err error
	if shared, err = os.MkdirTemp("", "gotest"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(shared)
	m.Run()
}

// l5 returns the command's path. The tree that it was built from is gone.
func l5(t *testing.T) string {
	t.Helper()
	path, err := buildL5()
	require.NoError(t, err)
	return path
}

var buildL5 = sync.OnceValues(func() (string, error) {
	tree, path := filepath.Join(shared, "tree"), filepath.Join(shared, "l5")
	defer os.RemoveAll(tree)
	source, err := readModule(root)
	if err != nil {
		return "", err
	}
	if err := source.writeTo(tree); err != nil {
		return "", err
	}
	for _, command := range [][]string{
		{"go", "mod", "download"}, // for the programs that import l5net
		{"go", "build", "-buildvcs=false", "-o", path, "./cmd/l5"},
		{path, "go", "build", "net/textproto", "0-l5net/l5net"}, // once, and not in each of the parallel tests
	} {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = tree
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%v: %w\n%s", cmd, err, out)
		}
	}
	return path, nil
})

// readModule returns the files of the module in dir that a build can need.
func readModule(dir string) (files, error) {
	source := files{}
	return source, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			if _, err := os.Stat(filepath.Join(dir, name, "go.mod")); err == nil || name == "bin" || name[0] == '.' {
				return fs.SkipDir
			}
		case entry.Type().IsRegular() && name[0] != '.' && !strings.HasSuffix(name, "_test.go"):
			content, err := os.ReadFile(filepath.Join(dir, name))
			source[name] = string(content)
			return err
		}
		return nil
	})
}

// goEnv returns a setting of the go command that runs the tests.
func goEnv(t *testing.T, name string) string {
	t.Helper()
	out, err := exec.Command("go", "env", name).Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

package l5net_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/l5net/l5/"

// layers lists the packages from the top down. A package may import only those
// of later layers. "dir/..." stands for dir and all below it.
var layers = [][]string{
	{"internal/test/soak", "cmd/...", "examples/...", "internal/tools/plot"},
	{"internal/cli/benchcmd", "internal/cli/diagnose", "internal/tools/dist", "internal/tools/stdlibtest"},
	{"internal/cli/bench", "internal/test/faulttest", "internal/test/rdmatest", "internal/test/testenv"},
	{"l5net"},
	{"dialer", "listener"},
	{"negotiate"},
	{"shmconn", "unixconn", "rdmaconn"},
	{"internal/stream"},
	{"internal/budget", "internal/setup", "internal/spin", "internal/rdma/verbs", "internal/test/strictdev"},
	{"internal/link", "internal/ring", "internal/wire", "internal/sys/memfd", "internal/rdma"},
	{"internal/test/interleave", "internal/sys/mono", "internal/sys/netlink", "internal/sys/racesync", "internal/rdma/sizing", "internal/sys/sock"},
}

// standalone packages import nothing from this module, and only tests and the
// top layer import them.
var standalone = []string{"nettest"}

// inherited lists the other modules that a user of l5net gets with it.
var inherited = []string{"golang.org/x/sys/...", "github.com/Mellanox/rdmamap"}

func matches(patterns []string, pkg string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		dir, tree := strings.CutSuffix(pattern, "/...")
		return pkg == dir || tree && strings.HasPrefix(pkg, dir+"/")
	})
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return matches(layer, pkg) })
}

// imports maps each package's directory to what it imports, tests aside. It
// reads the source, so that it sees the files of every system and build tag.
func imports(t *testing.T) map[string][]string {
	root := os.DirFS("..")
	all := map[string][]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			_, err := fs.Stat(root, name+"/go.mod")
			if err == nil || entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._") {
				return fs.SkipDir
			}
			return nil
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		paths := all[path.Dir(name)]
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			paths = append(paths, imported)
		}
		all[path.Dir(name)] = paths
		return nil
	}))
	require.Contains(t, all, "l5net")
	return all
}

func TestImportsPointDown(t *testing.T) {
	for pkg, paths := range imports(t) {
		alone := matches(standalone, pkg)
		if !alone && layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer: add it to the table", pkg)
		}
		for _, imported := range paths {
			imported, ours := strings.CutPrefix(imported, module)
			switch {
			case !ours, layerOf(pkg) == 0 && matches(standalone, imported):
			case alone, layerOf(imported) <= layerOf(pkg):
				t.Errorf("%s must not import %s", pkg, imported)
			}
		}
	}
}

func TestUsersInheritFewModules(t *testing.T) {
	all := imports(t)
	reached := []string{"l5net"}
	for i := 0; i < len(reached); i++ {
		for _, imported := range all[reached[i]] {
			host, _, _ := strings.Cut(imported, "/")
			if pkg, ours := strings.CutPrefix(imported, module); ours {
				if !slices.Contains(reached, pkg) {
					reached = append(reached, pkg)
				}
			} else if strings.Contains(host, ".") && !matches(inherited, imported) {
				t.Errorf("l5net pulls in %s through %s", imported, reached[i])
			}
		}
	}
	require.Contains(t, reached, "internal/stream")
}

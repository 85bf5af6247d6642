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
	{"cmd/...", "examples/...", "internal/tools/...", "internal/test/buildtest", "internal/test/faulttest", "internal/test/gotest", "internal/test/rdmatest", "internal/test/releasetest", "internal/test/soak"},
	{"."},
	{"internal/cli/benchcmd", "internal/cli/diagnose", "internal/cli/gocmd/...", "internal/cli/ss"},
	{"internal/cli/bench", "internal/cli/command", "internal/test/..."},

	{"l5net", "nettest"},
	{"dialer", "listener"},
	{"negotiate"},
	{"internal/setup", "shmconn", "unixconn", "rdmaconn"},
	{"internal/discover"},
	{"internal/handshake"},
	{"internal/peering", "internal/stream"},
	{"internal/nethook", "internal/pool", "internal/rdma/hostrdma"},
	{"internal/budget", "internal/link", "internal/rdma/sizing", "internal/rdma/verbs", "internal/spin"},
	{"internal/ledger"},
	{"internal/expiring", "internal/rdma/...", "internal/reason", "internal/ring", "internal/sys/...", "internal/wire"},
}

// unshipped packages are in no program that uses the library, or nettest.
var unshipped = []string{".", "cmd/...", "examples/...", "internal/cli/...", "internal/test/...", "internal/tools/..."}

// inherited lists the other modules that a user of l5net gets with it. "l5 go" must
// find each in a Go distribution.
var inherited = []string{"golang.org/x/sys/unix"}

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
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer: add it to the table", pkg)
		}
		for _, imported := range paths {
			if imported, ours := strings.CutPrefix(imported, module); ours && layerOf(imported) <= layerOf(pkg) {
				t.Errorf("%s must not import %s", pkg, imported)
			}
		}
	}
}

// reach returns the packages of this module that root brings with it, and itself.
func reach(all map[string][]string, root string) []string {
	reached := []string{root}
	for i := 0; i < len(reached); i++ {
		for _, imported := range all[reached[i]] {
			if pkg, ours := strings.CutPrefix(imported, module); ours && !slices.Contains(reached, pkg) {
				reached = append(reached, pkg)
			}
		}
	}
	return reached
}

func TestTheLibraryImportsNoCommandToolOrTestSupport(t *testing.T) {
	all := imports(t)
	for pkg := range all {
		for _, reached := range reach(all, pkg) {
			if !matches(unshipped, pkg) && matches(unshipped, reached) {
				t.Errorf("%s must not bring in %s", pkg, reached)
			}
		}
	}
}

// The suite judges any net.Conn, so it knows nothing of ours. Only tests and the
// top layer import it.
func TestNettestStandsAlone(t *testing.T) {
	all := imports(t)
	require.ElementsMatch(t, []string{"nettest", "internal/sys/child"}, reach(all, "nettest"))
	for pkg, paths := range all {
		if layerOf(pkg) > 0 && slices.Contains(paths, module+"nettest") {
			t.Errorf("%s must not import nettest", pkg)
		}
	}
}

// The build tag nordma drops one import, which must be the only way to cgo.
func TestOnlyHostRDMALeadsToCgo(t *testing.T) {
	const verbs = "internal/rdma/verbs"
	for pkg, paths := range imports(t) {
		for imported, importer := range map[string]string{"C": verbs, module + verbs: "internal/rdma/hostrdma"} {
			if pkg != importer && slices.Contains(paths, imported) {
				t.Errorf("%s must not import %s: only %s may", pkg, imported, importer)
			}
		}
	}
}

func TestUsersInheritFewModules(t *testing.T) {
	all := imports(t)
	reached := reach(all, "l5net")
	require.Contains(t, reached, "internal/stream")
	for _, pkg := range reached {
		for _, imported := range all[pkg] {
			host, _, _ := strings.Cut(imported, "/")
			if strings.Contains(host, ".") && !strings.HasPrefix(imported, module) && !matches(inherited, imported) {
				t.Errorf("l5net pulls in %s through %s", imported, pkg)
			}
		}
	}
}

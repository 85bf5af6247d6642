package gocmd

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for _, c := range []struct{ line, before, packages, after, selection string }{
		{"build", "", "", "", ""},
		{"build -o x -race ./a ./b", "-o x -race", "./a ./b", "", "-race=true"},
		{"build --tags a -tags=b --race=false .", "--tags a -tags=b --race=false", ".", "", "-race=false -tags=b"},
		{"build -ldflags -overlay .", "-ldflags -overlay", ".", "", ""},
		{"build -overlay o -v .", "-v", ".", "", "-overlay=o"},
		{"build -- -race", "--", "-race", "", ""},
		{"build . -race", "", ". -race", "", ""},
		{"install -mod mod a@v1 b@v1", "-mod mod", "a@v1 b@v1", "", "-mod=mod"},

		{"run . -race x.go", "", ".", "-race x.go", ""},
		{"run -exec e a.go b.go c d.go", "-exec e", "a.go b.go", "c d.go", ""},
		{"run -- a.go -overlay=o", "--", "a.go", "-overlay=o", ""},

		{"test -run x ./a ./b -tags t -v", "-run x", "./a ./b", "-tags t -v", "-tags=t"},
		{"test -test.run x -test.v .", "-test.run x -test.v", ".", "", ""},
		{"test . -overlay=o -v", "", ".", "-v", "-overlay=o"},
		{"test -own ./a -race", "-own ./a -race", "", "", "-race=true"},
		{"test -own=1 ./a -race", "-own=1", "", "./a -race", ""},
		{"test -own -v ./a", "-own -v", "", "./a", ""},
		{"test . -own value -race", "", ".", "-own value -race", "-race=true"},
		{"test . -v literal -race", "", ".", "-v literal -race", ""},
		{"test . -args -overlay o", "", ".", "-args -overlay o", ""},
		{"test --args ./a -race", "", "", "--args ./a -race", ""},
		{"test -- ./a -race", "", "", "-- ./a -race", ""},
		{"test . -overlay", "", ".", "-overlay", ""},
	} {
		in := parse(strings.Fields(c.line))
		join := func(args []string) string { return strings.Join(args, " ") }
		assert.Equal(t, []string{c.before, c.packages, c.after, c.selection},
			[]string{join(in.before), join(in.packages), join(in.after), join(in.selection())}, c.line)
	}
}

func TestOurOverlayTakesThePlaceOfTheUsers(t *testing.T) {
	in := parse(strings.Fields("test -v -overlay a . -overlay=b -args -overlay=c"))
	assert.Equal(t, strings.Fields("test -overlay=ours -v . -args -overlay=c"), in.args("ours"))
	assert.Equal(t, "b", in.flags["overlay"])
}

func TestCutChdir(t *testing.T) {
	for _, c := range []struct{ line, dir, rest string }{
		{"-C d build .", "d", "build ."},
		{"build --C=d .", "d", "build ."},
		{"run -C d . -C e", "d", "run . -C e"},
		{"run . -C e", "", "run . -C e"},
		{"build -C", "", "build -C"},
	} {
		dir, rest := cutChdir(strings.Fields(c.line))
		assert.Equal(t, []string{c.dir, c.rest}, []string{dir, strings.Join(rest, " ")}, c.line)
	}
}

func TestByVersion(t *testing.T) {
	for line, want := range map[string]bool{
		"install a.example/x@latest": true,
		"run a.example/x@v1.0.0 arg": true,
		"build a.example/x@latest":   false,
		"install ./x@y":              false,
		"run x@y.go":                 false,
		"run . user@host":            false,
	} {
		in := parse(strings.Fields(line))
		assert.Equal(t, want, in.byVersion(), line)
	}
}

func TestGOFLAGS(t *testing.T) {
	in := parse([]string{"build", "-tags=line"})
	assert.Equal(t,
		map[string]string{"tags": "line", "race": "true", "cover": "false", "overlay": "a b.json", "ldflags": "-s -w"},
		in.withDefaults(" -tags=env\t--race\n-cover=false '-overlay=a b.json'  \"-ldflags=-s -w\" "))
}

func goroot(t *testing.T) string {
	env, err := surveyor{}.environment()
	require.NoError(t, err)
	return env.GOROOT
}

// The names come from the go command's source, and it says itself which take a value.
func TestTheTablesHaveGosFlags(t *testing.T) {
	definition := regexp.MustCompile(`(?:Flag|cf|flags)\.\w+\([^"\n]*"([\w-]+)", `)
	names := []string{"h", "help"}
	for _, file := range []string{"base/flag.go", "work/build.go", "run/run.go", "test/testflag.go"} {
		source, err := os.ReadFile(filepath.Join(goroot(t), "src/cmd/go/internal", file))
		require.NoError(t, err)
		for _, match := range definition.FindAllStringSubmatch(string(source), -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	require.ElementsMatch(t, slices.Compact(names), slices.Concat(valueFlags, switchFlags, []string{"C"}))

	for _, name := range slices.Concat(valueFlags, switchFlags) {
		out, _ := exec.Command("go", "test", "-C", t.TempDir(), "-"+name).CombinedOutput()
		assert.Equal(t, slices.Contains(valueFlags, name), strings.Contains(string(out), "flag needs an argument"), "-%s: %s", name, out)
	}
}

//go:build !race

package gotest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// tested has packages with each kind of test file.
var tested = files{
	"inner/talk.go": talk("inner"),
	"inner/talk_test.go": `package inner

import (
	"flag"
	"testing"
)

var word = flag.String("word", "", "")

func TestTalk(t *testing.T) { Talk(); t.Logf("word=%s args=%q", *word, flag.Args()) }
func TestOther(t *testing.T) {}
`,
	"outer/talk.go":      talk("outer"),
	"outer/talk_test.go": "package outer_test\nimport (\"testing\"; \"app.example/outer\")\nfunc Test(*testing.T) { outer.Talk() }\n",
	"cmd/main.go":        "package main\nfunc main() {}\n",
	"cmd/talk_test.go":   talk("main"),
	"cmd/main_test.go":   "package main\nimport \"testing\"\nfunc Test(*testing.T) { Talk() }\n",
	"only/talk_test.go":  talk("only_test"),
	"only/only_test.go":  "package only_test\nimport \"testing\"\nfunc Test(*testing.T) { Talk() }\n",
	"none/talk.go":       talk("none"),
}

func TestTestEachKindOfPackage(t *testing.T) {
	p := newProject(t, tested)
	var first result
	requireUnchanged(t, func() { first = p.l5go("test", "-json", "./...") }, p.dir)
	output := map[string]string{}
	for line := range strings.Lines(first.stdout) {
		var event struct{ Package, Output string }
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		output[strings.TrimPrefix(event.Package, "app.example/")] += event.Output
	}
	for _, pkg := range []string{"inner", "outer", "cmd", "only"} {
		p.requireShm(result{stdout: output[pkg]})
	}
	require.Contains(t, output["none"], "[no test files]")

	require.Equal(t, 4, strings.Count(p.l5go("test", "-json", "./...").stdout, "(cached)"))
	require.Empty(t, p.run("go", "test", "-json", "./inner").transport(), "a plain run has results of its own")
}

func TestTestArguments(t *testing.T) {
	p := newProject(t, tested)
	for _, c := range []struct{ dir, args, want string }{
		{".", "-v -run Talk ./inner", `word= args=[]`},
		{".", "./inner -word hi -run Talk -v", `word=hi args=[]`},
		{".", "-v ./inner -run=Talk -args -word hi ./outer -overlay", `word=hi args=["./outer" "-overlay"]`},
		{"inner", "-word hi -v -run Talk ../outer", `word=hi args=["../outer"]`},
		{"inner", "talk.go talk_test.go -v -run Talk", `word= args=[]`},
	} {
		r := p.in(c.dir).l5go(strings.Fields("test " + c.args)...)
		p.requireShm(r)
		require.Contains(t, r.stdout, c.want)
		require.NotContains(t, r.stdout, "TestOther")
	}
	p.l5go("test", "-c", "./inner")
	p.requireShm(p.run("./inner.test"))
}

func TestTestWithCoverage(t *testing.T) {
	p := newProject(t, tested)
	r := p.l5go("test", "-v", "-cover", "./inner", "./none")
	p.requireShm(r)
	require.Regexp(t, `(?m)^ok\s+app.example/inner.*coverage: 9\d\.\d%`, r.stdout)
	require.Regexp(t, `app.example/none\s+coverage: 0.0%`, r.stdout)
}

func TestTestAStandardPattern(t *testing.T) {
	p := newProject(t)
	p.l5go("test", "-c", "-vet=off", "-o", "smtp.test", "net/smtp/...")
	p.requireShm(p.run("./smtp.test", "-test.run=^TestSendMail$"))
}

func TestATestCanRunGo(t *testing.T) {
	p := newProject(t, program("cmd"), files{"go_test.go": `package app

import (
	_ "net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func Test(t *testing.T) {
	command := strings.Fields(os.Getenv("COMMAND"))
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
}
`})
	inTest := func(command string) result { return p.with("COMMAND=" + command).l5go("test") }
	require.Empty(t, inTest("go run ./cmd").transport())
	require.Contains(t, inTest("go list net/...").stdout, "net/http\n")
	p.requireShm(inTest(l5(t) + " go run ./cmd"))
}

package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// hook exists only in the overlay: it compiles against the changed package net
// alone, and net/http's tests may not import it from under internal.
//
//go:embed testdata/hook.go
var hook string

const hookDir = "stdlibhook"

// netHooks is added to package net, which cannot import l5net. The hooks get
// copies marked as hooked, so that l5net's own dials and listens are real.
const netHooks = `
var (
	DialHook   func(context.Context, Dialer, string, string) (Conn, error)
	ListenHook func(context.Context, ListenConfig, string, string) (Listener, error)
)
`

// netEdits says what to put after which text of net/dial.go. Lines keep their numbers.
var netEdits = []struct{ after, insert string }{
	{"\ntype Dialer struct {", " hooked bool"},
	{"\ntype ListenConfig struct {", " hooked bool"},
	{
		"\nfunc (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error) {",
		" if DialHook != nil && !d.hooked { d := *d; d.hooked = true; return DialHook(ctx, d, network, address) }",
	},
	{
		"\nfunc (lc *ListenConfig) Listen(ctx context.Context, network, address string) (Listener, error) {",
		" if ListenHook != nil && !lc.hooked { lc := *lc; lc.hooked = true; return ListenHook(ctx, lc, network, address) }",
	},
}

// testEdits change net/http's tests.
var testEdits = []struct{ file, from, to string }{
	// Some name the concrete type only to half-close. They are worth running.
	{"serve_test.go", ".(*net.TCPConn).CloseWrite()", ".(interface{ CloseWrite() error }).CloseWrite()"},
	// One drops a listener, whose goroutine lasts until it is collected.
	{"main_test.go", "v := m.Run()", "v := m.Run(); runtime.GC()"},
}

// writeOverlay derives the overlay from the installed Go, writes it into dir,
// and returns the value for -overlay.
func writeOverlay(dir string) (string, error) {
	files, err := derive()
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for name, source := range files {
		stored := filepath.Join(dir, strconv.Itoa(len(overlay.Replace))+".go")
		if err := os.WriteFile(stored, []byte(source), 0o600); err != nil {
			return "", err
		}
		overlay.Replace[name] = stored
	}
	encoded, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, "overlay.json")
	return name, os.WriteFile(name, encoded, 0o600)
}

// derive returns the source of each file that is changed or added, by its path.
func derive() (map[string]string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("go env GOROOT: %w", err)
	}
	src := filepath.Join(string(bytes.TrimSpace(root)), "src")
	dial := filepath.Join(src, "net", "dial.go")
	source, err := os.ReadFile(dial)
	if err != nil {
		return nil, err
	}
	hooked, err := hookNet(string(source))
	if err != nil {
		return nil, err
	}
	files := map[string]string{dial: hooked, filepath.Join(hookDir, "hook.go"): hook}
	for _, pkg := range packages {
		files[filepath.Join(src, pkg, "l5net_test.go")] = fmt.Sprintf(
			"package %s_test\n\nimport _ %q\n", path.Base(pkg), "github.com/l5net/l5/"+hookDir)
	}
	for _, edit := range testEdits {
		name := filepath.Join(src, "net", "http", edit.file)
		if source, err = os.ReadFile(name); err != nil {
			return nil, err
		}
		files[name] = strings.ReplaceAll(string(source), edit.from, edit.to)
	}
	return files, nil
}

func hookNet(source string) (string, error) {
	for _, edit := range netEdits {
		if strings.Count(source, edit.after) != 1 {
			return "", fmt.Errorf("this Go's net/dial.go does not have %q once: update netEdits", edit.after)
		}
		source = strings.Replace(source, edit.after, edit.after+edit.insert, 1)
	}
	return source + netHooks, nil
}

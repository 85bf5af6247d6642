package gocmd

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// install returns a GOROOT that has the library, and links to all else in the real one.
//
// An overlay would not do: cgo, the assembler and vet run in a package's directory,
// and the go command takes no overlay for a toolchain that it has downloaded. The
// build cache ignores where GOROOT is, so packages below net are shared with plain builds.
func (l *library) install(env goEnv) (goroot string, err error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q", goScript(env.GOROOT), env.GOVERSION)
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		fmt.Fprintf(hash, "%q %d %s", name, len(l.files[name]), l.files[name])
	}
	// GOCACHE may be inside a module, where the underscore hides this from "./...".
	goroot = filepath.Join(env.GOCACHE, "_l5net", fmt.Sprintf("%.8x", hash.Sum(nil)))
	if exists(goroot) {
		return goroot, nil
	}
	if !exists(filepath.Join(env.GOROOT, "src", unixInGo)) {
		return "", fmt.Errorf("%s lacks src/%s: use a whole Go distribution, as GOTOOLCHAIN downloads", env.GOROOT, unixInGo)
	}

	// It appears whole or not at all, since other builds may be running.
	if err := os.MkdirAll(filepath.Dir(goroot), 0o777); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(filepath.Dir(goroot), "draft")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	if err := l.populate(filepath.Join(draft, "goroot"), env.GOROOT); err != nil {
		return "", err
	}
	if err := os.Rename(filepath.Join(draft, "goroot"), goroot); err != nil && !exists(goroot) {
		return "", err
	}
	return goroot, nil
}

func (l *library) populate(goroot, realRoot string) error {
	ours := filepath.Join(goroot, "src", stdPrefix)
	for name, source := range l.files {
		if err := create(filepath.Join(ours, name), source, 0o666); err != nil {
			return err
		}
	}
	if err := create(filepath.Join(goroot, "bin", "go"), goScript(realRoot), 0o777); err != nil {
		return err
	}
	for _, dir := range []string{".", "bin", "src"} {
		entries, err := os.ReadDir(filepath.Join(realRoot, dir))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := link(filepath.Join(realRoot, dir, entry.Name()), filepath.Join(goroot, dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return link(filepath.Join(realRoot, "src", unixInGo), filepath.Join(ours, "unix"))
}

// goScript is our bin/go. "go test" and "go run" put that first in the PATH of their
// program, which also inherits our GOROOT. A go command that it runs gets the real one.
func goScript(realRoot string) string {
	quoted := "'" + strings.ReplaceAll(realRoot, "'", `'\''`) + "'"
	return "#!/bin/sh\nexport GOROOT=" + quoted + "\nexec \"$GOROOT/bin/go\" \"$@\"\n"
}

func create(name, content string, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return os.WriteFile(name, []byte(content), mode)
}

// link makes a symbolic link, unless something has its name.
func link(target, name string) error {
	if err := os.Symlink(target, name); !os.IsExist(err) {
		return err
	}
	return nil
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

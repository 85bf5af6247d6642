package gocmd

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// install returns a GOROOT that has the library, and links to all else in the real one.
//
// An overlay would not do: cgo, the assembler and vet run in a package's directory,
// and the go command takes no overlay for a toolchain that it has downloaded. The
// build cache ignores where GOROOT is, so packages below net are shared with plain builds.
func (l *library) install(env goEnv) (goroot string, err error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q", env.GOROOT, env.GOVERSION)
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		fmt.Fprintf(hash, "%q %d %s", name, len(l.files[name]), l.files[name])
	}
	goroot = filepath.Join(env.GOCACHE, "l5net", fmt.Sprintf("%.8x", hash.Sum(nil)))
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
		if err := os.MkdirAll(filepath.Dir(filepath.Join(ours, name)), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(ours, name), []byte(source), 0o666); err != nil {
			return err
		}
	}
	for _, dir := range []string{".", "src"} {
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

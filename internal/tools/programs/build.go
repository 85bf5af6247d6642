package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/l5net/l5/internal/sys/child"
)

// A build is a way to compile a program.
type build string

const (
	plain build = "plain"
	l5    build = "l5"
)

// binDir outlasts a run, so that the next need not link again.
const (
	binDir    = "bin/programs"
	l5Command = binDir + "/l5"
)

func (b build) server(p program) string { return fmt.Sprintf("%s/%s-server-%s", binDir, p.name, b) }
func (b build) client(p program) string { return fmt.Sprintf("%s/%s-client-%s", binDir, p.name, b) }

func buildL5() error { return plain.goBuild(".", "./cmd/l5", l5Command) }

func (b build) compile(p program) error {
	module := filepath.Join("ecosystem", "programs", p.name)
	if err := b.goBuild(module, p.server, b.server(p)); err != nil {
		return err
	}
	return b.goBuild(module, ".", b.client(p))
}

func (b build) goBuild(module, pkg, output string) error {
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	args := []string{"go", "build", "-o", filepath.Join(root, output), pkg}
	if b == l5 {
		args = slices.Insert(args, 0, filepath.Join(root, l5Command))
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = module, os.Stderr
	if err := child.Run(cmd); err != nil {
		return fmt.Errorf("building %s: %w", output, err)
	}
	return nil
}

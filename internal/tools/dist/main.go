// Command dist packs the commit at HEAD as a module, laid out as a file GOPROXY.
// Run it in the module's root.
//
//	dist DIR [VERSION]
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const module = "github.com/l5net/l5"

// From v2 on, the module would need another path. Capitals would need escaping.
var validVersion = regexp.MustCompile(`^v[01](\.(0|[1-9]\d*)){2}(-[0-9a-z-]+(\.[0-9a-z-]+)*)?$`)

func main() {
	log.SetFlags(0)
	log.SetPrefix("dist: ")
	if len(os.Args) < 2 || len(os.Args) > 3 {
		log.Fatal("usage: dist DIR [VERSION]")
	}
	version, committed := head()
	if len(os.Args) == 3 {
		version = os.Args[2]
	}
	if !validVersion.MatchString(version) {
		log.Fatalf("version %q is not like v0.3.1 or v1.0.0-rc.1", version)
	}
	if len(git("status", "--porcelain")) > 0 {
		log.Print("changes that are not committed are left out")
	}
	dir := filepath.Join(os.Args[1], module, "@v")
	if err := publish(dir, version, committed); err != nil {
		log.Fatal(err)
	}
	fmt.Println(filepath.Join(dir, version+".zip"))
}

// head returns HEAD's version tag, or else a pseudo-version, and its time.
func head() (version string, committed time.Time) {
	hash, stamp, _ := strings.Cut(string(bytes.TrimSpace(git("log", "-1", "--no-show-signature", "--format=%H %ct"))), " ")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil {
		log.Fatal(err)
	}
	committed = time.Unix(seconds, 0).UTC()
	for tag := range strings.FieldsSeq(string(git("tag", "--points-at", "HEAD", "--sort=-version:refname"))) {
		if validVersion.MatchString(tag) {
			return tag, committed
		}
	}
	return "v0.0.0-" + committed.Format("20060102150405") + "-" + hash[:12], committed
}

func publish(dir, version string, committed time.Time) error {
	archive, err := moduleZip(git("-c", "core.autocrlf=input", "-c", "core.eol=lf", "archive", "--format=zip", "HEAD"), version)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for extension, content := range map[string][]byte{
		".zip":  archive,
		".mod":  git("show", "HEAD:go.mod"),
		".info": fmt.Appendf(nil, "{\"Version\":%q,\"Time\":%q}\n", version, committed.Format(time.RFC3339)),
	} {
		if err := os.WriteFile(filepath.Join(dir, version+extension), content, 0o644); err != nil {
			return err
		}
	}
	return writeList(dir)
}

// writeList names every version in dir, so that @latest finds one.
func writeList(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var list []byte
	for _, entry := range entries {
		if version, ok := strings.CutSuffix(entry.Name(), ".zip"); ok {
			list = fmt.Appendln(list, version)
		}
	}
	return os.WriteFile(filepath.Join(dir, "list"), list, 0o644)
}

func git(args ...string) []byte {
	cmd := exec.Command("git", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		log.Fatalf("%v: %v", cmd, err)
	}
	return out
}

// Command stdlibtest runs Go's own net/http tests with their TCP dials and
// listens sent through l5net. Run it in the module's root. Its arguments go to
// "go test".
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// packages are those of net/http whose tests make connections in numbers.
var packages = []string{"net/http", "net/http/httptest", "net/http/httputil"}

// isolate leaves a test binary no network but its own loopback, whatever a
// later Go's tests may dial.
const isolate = `unshare --map-root-user --net sh -c 'ip link set lo up && exec "$0" "$@"'`

func main() {
	log.SetFlags(0)
	log.SetPrefix("stdlibtest: ")
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(flags []string) error {
	skips, err := parseSkips(skipList)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "stdlibtest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	overlay, err := writeOverlay(dir)
	if err != nil {
		return err
	}
	dials := filepath.Join(dir, "dials")

	// Vet cannot enter a directory that only the overlay has.
	test := exec.Command("go", slices.Concat([]string{
		"test", "-json", "-count=1", "-vet=off", "-overlay", overlay, "-exec", isolate, "-skip", skipPattern(skips),
	}, flags, packages)...)
	test.Env = append(os.Environ(), "STDLIBTEST_DIALS="+dials)
	test.Stderr = os.Stderr
	events, err := test.StdoutPipe()
	if err != nil {
		return err
	}
	if err := test.Start(); err != nil {
		return err
	}
	err = reportTests(os.Stdout, events)
	events.Close()
	err = errors.Join(err, test.Wait())
	for _, s := range skips {
		fmt.Printf("left out: %s: %s\n", s.test, s.reason)
	}
	outcomes, readErr := os.ReadFile(dials)
	return errors.Join(err, readErr, reportDials(os.Stdout, string(outcomes)))
}

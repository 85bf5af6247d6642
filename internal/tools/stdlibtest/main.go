// Command stdlibtest runs Go's own tests of net and net/http by "l5 go test". Run
// it in the module's root. Its arguments go to "go test".
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
)

// packages are those whose tests make connections in numbers.
var packages = []string{"net", "net/http", "net/http/httptest", "net/http/httputil"}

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
	skips, skipsErr := parseSkips(skipList)
	tcpOnly, err := parseSkips(tcpOnlyList)
	if err := errors.Join(skipsErr, err); err != nil {
		return err
	}
	fmt.Println("-- upgraded")
	dials, upgradedErr := test("L5NET_DEBUG=1", slices.Concat(flags, []string{"-skip", skipPattern(slices.Concat(skips, tcpOnly))}, packages))
	dialsErr := reportDials(os.Stdout, dials)
	for _, s := range skips {
		fmt.Printf("left out: %s: %s\n", s.test, s.reason)
	}
	fmt.Println("-- on TCP")
	for _, s := range tcpOnly {
		fmt.Printf("only on TCP: %s: %s\n", s.test, s.reason)
	}
	_, tcpErr := test("L5NET_TRANSPORTS=tcp", slices.Concat(flags, []string{"-run", skipPattern(tcpOnly), "net"}))
	return errors.Join(upgradedErr, dialsErr, tcpErr)
}

// test runs "l5 go test" with one more variable, and reports its results.
func test(variable string, args []string) (dials map[string]int, err error) {
	cmd := exec.Command("go", append([]string{"run", "./cmd/l5", "go", "test", "-json", "-count=1", "-exec", isolate}, args...)...)
	cmd.Env = append(os.Environ(), variable)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dials, err = reportTests(os.Stdout, events)
	events.Close()
	return dials, errors.Join(err, cmd.Wait())
}

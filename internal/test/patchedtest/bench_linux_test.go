//go:build patched

package patchedtest

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/sys/child"
	"github.com/l5net/l5/l5net"
)

var beside = flag.String("beside", "", "this package's tests as l5 go builds them, for BenchmarkBeside in a plain build")

const (
	role child.RoleVariable = "PATCHEDTEST_ROLE" // a package's name, and serve, ping or alone
	turn                    = 150 * time.Millisecond
)

func TestMain(m *testing.M) {
	if pkg, part, isChild := strings.Cut(role.Role(), " "); isChild {
		if err := play(pkg, part); err != nil {
			panic(err)
		}
		return
	}
	m.Run()
}

// BenchmarkBeside reports the median time of a round trip of 64 bytes in each build,
// and the median ratio of neighbouring turns. Each turn has fresh processes.
func BenchmarkBeside(b *testing.B) {
	if *beside == "" {
		b.Skip("needs -beside: run make bench-patched")
	}
	for _, row := range []struct {
		name, transport, plainPackage string
		alone                         bool // one goroutine has both ends, so that no wake-up blurs the calls' cost
	}{
		{"shm/processes", "shm", "l5net", false}, {"shm/alone", "shm", "l5net", true},
		{"tcp/processes", "tcp", "net", false}, {"tcp/alone", "tcp", "net", true},
	} {
		b.Run(row.name, func(b *testing.B) {
			b.Setenv("L5NET_TRANSPORTS", row.transport)
			var plain, patched, ratios []float64
			for i := 0; b.Loop(); i++ {
				for j := range 2 {
					if (i+j)%2 == 0 {
						plain = append(plain, measure(b, os.Args[0], row.plainPackage, row.alone))
					} else {
						patched = append(patched, measure(b, *beside, "net", row.alone))
					}
				}
				ratios = append(ratios, patched[i]/plain[i])
			}
			b.ReportMetric(0, "ns/op")
			for unit, values := range map[string][]float64{"plain-ns": plain, "patched-ns": patched, "ratio": ratios} {
				b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
			}
		})
	}
}

func measure(b *testing.B, program, pkg string, alone bool) float64 {
	ask := func(part string, args ...string) (answer string, stop func()) {
		cmd := exec.Command(program, args...)
		cmd.Env, cmd.Stderr = append(os.Environ(), role.Entry(pkg+" "+part)), os.Stderr
		p, err := child.Start(cmd)
		require.NoError(b, err)
		answer, err = bufio.NewReader(p).ReadString('\n')
		require.NoError(b, err)
		return strings.TrimSpace(answer), p.Kill
	}
	part, address := "alone", ""
	if !alone {
		var stop func()
		address, stop = ask("serve")
		defer stop()
		part = "ping"
	}
	answer, stop := ask(part, address)
	defer stop()
	ns, err := strconv.ParseFloat(answer, 64)
	require.NoError(b, err)
	return ns
}

func play(pkg, part string) (err error) {
	listen, dial := net.Listen, net.Dial
	if pkg == "l5net" {
		listen, dial = l5net.Listen, l5net.Dial
	}
	ln, err := listen("tcp", anyPort)
	if err != nil {
		return err
	}
	defer ln.Close()
	var near, far net.Conn
	message := make([]byte, 64)
	switch part {
	case "serve":
		fmt.Println(ln.Addr())
		for far, err = ln.Accept(); err == nil; {
			err = echo(far, message)
		}
		return nil
	case "ping":
		near, err = dial("tcp", os.Args[1])
	case "alone":
		if near, err = dial("tcp", ln.Addr().String()); err == nil {
			far, err = ln.Accept()
		}
	}
	if info := l5net.Inspect(near); err == nil && info.Transport.String() != os.Getenv("L5NET_TRANSPORTS") {
		err = fmt.Errorf("the connection is on %v", info)
	}
	began, trips := time.Now(), 0
	for ; err == nil && (trips%64 != 0 || time.Since(began) < turn); trips++ {
		if _, err = near.Write(message); err == nil && far != nil {
			err = echo(far, message)
		}
		if err == nil {
			_, err = io.ReadFull(near, message)
		}
	}
	if err == nil {
		fmt.Println(float64(time.Since(began)) / float64(trips))
	}
	return err
}

func echo(c net.Conn, message []byte) error {
	_, err := io.ReadFull(c, message)
	if err == nil {
		_, err = c.Write(message)
	}
	return err
}

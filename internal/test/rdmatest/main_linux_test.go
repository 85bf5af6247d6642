//go:build rdmadevice

package rdmatest

import (
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/l5net/l5/internal/sys/child"
	"github.com/l5net/l5/internal/test/testenv"
)

const (
	roleVariable child.RoleVariable = "RDMATEST_ROLE"

	// patience bounds every wait. Only a failing test waits that long.
	patience = time.Minute
)

func TestMain(m *testing.M) {
	switch roleVariable.Role() {
	case "agent":
		testenv.Serve(&Agent{})
	case "launcher":
		log.Fatal(serveLauncher())
	default:
		for _, entry := range os.Environ() {
			name, _, _ := strings.Cut(entry, "=")
			if strings.HasPrefix(name, "L5NET_") && name != "L5NET_DEBUG" {
				_ = os.Unsetenv(name)
			}
		}
		m.Run()
	}
}

// eventually polls for a state that no event announces.
func eventually(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(patience); !reached(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// Package testenv supports the tests of connection set-up: it checks what
// carries a connection, and runs peers in processes of their own.
package testenv

import (
	"os"
	"strings"
	"testing"

	"github.com/l5net/l5/internal/sys/child"
)

const (
	roleVariable child.RoleVariable = "TESTENV_ROLE"

	peerRole = "peer"
)

// Main is the body of a TestMain. It frees the tests from the caller's
// settings, and turns the test binary into a peer when Start runs it.
func Main(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "L5NET_") {
			_ = os.Unsetenv(name)
		}
	}
	if roleVariable.Role() == peerRole {
		servePeer()
		return
	}
	m.Run()
}

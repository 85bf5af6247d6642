package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/sys/child"
)

const roleVariable child.RoleVariable = "RUN_EXAMPLE"

func TestMain(m *testing.M) {
	if roleVariable.Role() != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func run(transports string) (string, error) {
	cmd := roleVariable.Command("main", "-duration", "20ms")
	cmd.Env = append(cmd.Env, "L5NET_DEBUG=", "L5NET_TRANSPORTS="+transports)
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	err := child.Run(cmd)
	return out.String(), err
}

func TestUpgradesWithNoSetUp(t *testing.T) {
	out, err := run("")
	require.NoError(t, err, out)
	require.Contains(t, out, "transport: shm\n")
	require.Contains(t, out, "plain TCP:")
}

func TestSaysWhyItStayedOnTCP(t *testing.T) {
	out, err := run("tcp")
	require.NoError(t, err, out)
	require.Contains(t, out, "transport: tcp\nreason: l5net: the settings rule it out")
}

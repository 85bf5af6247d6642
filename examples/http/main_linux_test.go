package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if os.Getenv("RUN_EXAMPLE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func run(transports string) (string, error) {
	cmd := exec.Command(os.Args[0], "-duration", "20ms")
	cmd.Env = append(os.Environ(), "RUN_EXAMPLE=1", "L5NET_DEBUG=", "L5NET_TRANSPORTS="+transports)
	out, err := cmd.CombinedOutput()
	return string(out), err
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

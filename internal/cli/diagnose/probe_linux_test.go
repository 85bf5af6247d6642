package diagnose

import (
	"encoding/json"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

var probe entry = Probe

func listenWith(allowed ...l5net.Transport) func(*testing.T) net.Listener {
	return func(t *testing.T) net.Listener {
		lc := l5net.ListenConfig{Config: l5net.Config{Transports: allowed}}
		return lc.Wrap(listenPlain(t))
	}
}

func listenPlain(t *testing.T) net.Listener { return testenv.Listen(t, net.Listen, "127.0.0.1:0") }

func TestProbeReportsOnEachTransport(t *testing.T) {
	for name, c := range map[string]struct {
		listen          func(*testing.T) net.Listener
		setting, chosen string
		reasons         []string // of shm, unix, rdma and tcp
	}{
		"SharedMemory": {listenWith(), "", "shm", []string{"", "not_needed", "not_needed", "not_needed"}},
		"Unix":         {listenWith(), "unix,tcp", "unix", []string{"disabled", "", "disabled", "not_needed"}},
		"Plain":        {listenPlain, "", "tcp", []string{"plain_peer", "plain_peer", "plain_peer", ""}},
		"Off":          {listenWith(), "tcp", "tcp", []string{"disabled", "disabled", "disabled", ""}},
		"Declined":     {listenWith(l5net.Unix, l5net.TCP), "shm,tcp", "tcp", []string{"disabled", "disabled", "disabled", ""}},
		"Strict":       {listenWith(), "shm", "shm", []string{"", "disabled", "disabled", "disabled"}},
		"StrictFails":  {listenPlain, "shm", "none", []string{"plain_peer", "disabled", "disabled", "disabled"}},
	} {
		t.Run(name, func(t *testing.T) {
			ln := c.listen(t)
			defer ln.Close()
			t.Setenv(transportsVariable, c.setting)
			status, stdout, stderr := probe.run(ln.Addr().String(), "-json")
			require.Equal(t, map[bool]int{true: 1}[c.chosen == "none"], status, stderr)

			var s ProbeReport
			require.NoError(t, json.Unmarshal([]byte(stdout), &s), stderr)
			require.Equal(t, c.chosen, s.Transport)
			require.Equal(t, ln.Addr().String(), s.Remote)
			var reasons []string
			for _, choice := range s.Transports {
				require.Equal(t, choice.Transport == c.chosen, choice.Chosen)
				reasons = append(reasons, choice.Reason)
			}
			require.Equal(t, c.reasons, reasons, s)
			if status == 0 {
				testenv.HearEOF(t, testenv.Accept(t, ln))
			}
		})
	}
}

func TestProbeTellsAServerThatIsSwitchedOff(t *testing.T) {
	server := testenv.Start(t)
	server.Setenv(disableVariable, "1")
	status, stdout, _ := probe.run(server.Listen("127.0.0.1:0"))
	require.Zero(t, status)
	require.Regexp(t, `shm   disabled: .*at the peer: l5net is switched off by L5NET_DISABLE\n`, stdout)
	require.Contains(t, stdout, "transport: tcp\n")
}

func TestProbePrintsALineForEachTransport(t *testing.T) {
	ln := listenWith()(t)
	defer ln.Close()
	_, stdout, _ := probe.run(ln.Addr().String())
	require.Regexp(t, `^\S+ -> \S+\n  shm   chosen\n(  \w+ +not_needed: .+\n){3}transport: shm\n$`, stdout)
}

func TestProbeOfWhatItCannotReach(t *testing.T) {
	// A connection's own end holds a port at which nothing listens.
	ln := listenPlain(t)
	deaf := testenv.Dial(t, net.Dial, ln.Addr().String()).LocalAddr().String()
	probe.fails(t, 1, "connection refused", deaf)
	probe.fails(t, 1, "timeout", "-timeout", "1ns", ln.Addr().String())
	t.Setenv(transportsVariable, "shm")
	probe.fails(t, 1, "connection refused", "-json", deaf)
	t.Setenv(transportsVariable, "nonsense")
	probe.fails(t, 1, transportsVariable, ln.Addr().String())
}

func TestProbesCommandLine(t *testing.T) {
	probe.fails(t, 2, "one address")
	probe.fails(t, 2, "one address", "first", "second")
	probe.fails(t, 2, "missing port", "localhost")
	probe.fails(t, 2, "above 0", "-timeout", "0", "localhost")
	probe.fails(t, 2, "-timeout", "-timeout", "soon", "localhost")
}

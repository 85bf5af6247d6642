package bench

import (
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
)

func TestMain(m *testing.M) {
	rowCount = 1000
	RunIfChild()
	testenv.ServeIfChild(&Holder{})
	os.Exit(m.Run())
}

func spawn(tb testing.TB) *Server {
	server, err := Spawn()
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, server.Close()) })
	return server
}

func TestEveryWorkloadRuns(t *testing.T) {
	server := spawn(t)
	for workload, w := range Workloads {
		for _, transport := range []string{"tcp", "unix", "shm", "shm-nospin", "floor", "plain-server", "plain-client"} {
			if !w.RunsOn(transport) {
				continue
			}
			r, err := server.Run(Spec{Workload: workload, Transport: transport, Size: 5000, Conns: 2, Messages: 20})
			require.NoError(t, err)
			assert.EqualValues(t, 20, r.Least)
			if !w.Bystander {
				assert.EqualValues(t, 40, r.Done)
			}
			assert.Positive(t, r.Latency.Quantile(0.5))
			if strings.HasPrefix(transport, "shm") {
				assert.Positive(t, r.Upgrades.Succeeded, "%s on %s", workload, transport)
			} else {
				assert.Zero(t, r.Upgrades, "%s on %s", workload, transport)
			}
		}
	}
}

func TestCompareReportsTheMedianAndTheWorst(t *testing.T) {
	medians, err := Compare([]Spec{{Workload: "ping"}}, 3, func(s Spec, round int) (Result, error) {
		done := []int64{30, 10, 20}[round-1]
		return Result{Spec: s, Done: done, Elapsed: time.Second, Upgrades: Upgrades{Tried: 30, Succeeded: done}}, nil
	})
	require.NoError(t, err)
	assert.EqualValues(t, 20, medians[0].Rate())
	assert.EqualValues(t, 10, medians[0].WorstRate)
	assert.Equal(t, Upgrades{Tried: 90, Succeeded: 60}, medians[0].Upgrades)
}

func TestAFallbackIsAnError(t *testing.T) {
	ln, err := Transports["tcp"].Listen("127.0.0.1")
	require.NoError(t, err)
	defer ln.Close()
	_, err = Transports["shm"].Dial(ln.Addr().String())
	require.ErrorContains(t, err, "l5net:")
}

// plainServer serves spec without l5net, so that every dial to it falls back.
func plainServer(t *testing.T, spec Spec) (address string) {
	ln, err := listenTCP("127.0.0.1")
	require.NoError(t, err)
	t.Cleanup(func() { ln.Close() })
	go Workloads[spec.Workload].Serve(ln, spec) //nolint:errcheck // it ends with the listener
	return ln.Addr().String()
}

func runClients(spec Spec, address string) (Result, error) {
	with := Workloads[spec.Workload].withClients
	if with == nil {
		with = withClients
	}
	return with(spec, address, func(run runner) (Result, error) { return run() })
}

func TestAFallbackFailsWorkloadsThatKeepTheirConnections(t *testing.T) {
	for _, workload := range []string{"ping", "http", "proxy", "paced-10k", "busy-host"} {
		spec := Spec{Workload: workload, Transport: "shm", Size: 64, Conns: 2, Messages: 1}
		_, err := runClients(spec, plainServer(t, spec))
		assert.ErrorContains(t, err, "l5net:", workload)
	}
}

func TestWorkloadsThatRedialCountFallbacks(t *testing.T) {
	for _, workload := range []string{"dial", "first-dial", "http-burst", "http-close"} {
		spec := Spec{Workload: workload, Transport: "shm", Size: 64, Conns: 2, Messages: 3}
		address := plainServer(t, spec)
		r, err := runClients(spec, address)
		require.NoError(t, err, workload)
		assert.Positive(t, r.Upgrades.Tried, workload)
		assert.Zero(t, r.Upgrades.Succeeded, workload)
		assert.ErrorContains(t, checkUpgrade(spec, address), "l5net:", workload)
	}
}

func TestHTTPCloseDialsForEachRequest(t *testing.T) {
	ln, err := listenTCP("127.0.0.1")
	require.NoError(t, err)
	defer ln.Close()
	spec := Spec{Size: 64}
	go serveHTTP(ln, spec) //nolint:errcheck // it ends with the listener
	var dials atomic.Int64
	c, err := Workloads["http-close"].Open(func() (net.Conn, error) {
		dials.Add(1)
		return dialTCP(ln.Addr().String())
	}, spec)
	require.NoError(t, err)
	defer c.Close()
	for i := range uint64(3) {
		require.NoError(t, c.Do(i))
	}
	assert.EqualValues(t, 3, dials.Load())
}

func TestWrongBytesAreAnError(t *testing.T) {
	spec := Spec{Size: 64}
	near, far := net.Pipe()
	defer near.Close()
	go far.Write(make([]byte, spec.Size)) //nolint:errcheck // sink's result is the check
	require.ErrorIs(t, sink(near, spec), errWrongBytes)
	require.ErrorIs(t, NewPayload(64).Check(2, NewPayload(64).Message(1)), errWrongBytes)
}

func TestHistogram(t *testing.T) {
	h := Histogram{}
	assert.Zero(t, h.Quantile(0.5))
	for d := range time.Duration(1000) {
		h.Add((d + 1) * time.Microsecond)
	}
	assert.InEpsilon(t, 500*time.Microsecond, h.Quantile(0.5), 0.03)
	assert.InEpsilon(t, 990*time.Microsecond, h.Quantile(0.99), 0.03)
}

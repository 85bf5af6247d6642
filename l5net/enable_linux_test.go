package l5net_test

import (
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func switchOff(t *testing.T) {
	l5net.SetEnabled(false)
	t.Cleanup(func() { l5net.SetEnabled(true) })
}

// eachSwitch runs test once for each way to switch this process off.
func eachSwitch(t *testing.T, test func(t *testing.T, off func())) {
	t.Run("variable", func(t *testing.T) { test(t, func() { t.Setenv("L5NET_DISABLE", "1") }) })
	t.Run("call", func(t *testing.T) { test(t, func() { switchOff(t) }) })
}

func staysOff(t *testing.T, dial testenv.DialFunc, ln net.Listener) {
	t.Helper()
	client, server := connect(t, dial, ln)
	testenv.OnTCP(t, l5net.ErrDisabled, client, server)
	require.ErrorIs(t, l5net.Inspect(server).Why(l5net.RDMA), l5net.ErrDisabled)
}

func TestTheSwitchBeatsCodeAndStrictMode(t *testing.T) {
	eachSwitch(t, func(t *testing.T, off func()) {
		off()
		strict := only(l5net.SHM)
		staysOff(t, (&l5net.Dialer{Config: strict}).Dial, listenWith(t, strict))

		_, server := connect(t, net.Dial, listenWith(t, strict))
		testenv.OnTCP(t, l5net.ErrDisabled, server)
	})
}

func TestTheSwitchBeatsInvalidSettings(t *testing.T) {
	eachSwitch(t, func(t *testing.T, off func()) {
		off()
		for _, name := range []string{"TRANSPORTS", "PEERS", "RDMA_DEVICES", "RDMA_TOS", "RDMA_PIPELINE", "SPIN", "BUFFER_BUDGET", "DEBUG"} {
			t.Setenv("L5NET_"+name, "non:sense")
		}
		t.Setenv("L5NET_DIR", "on")
		staysOff(t, l5net.Dial, listenWith(t, l5net.Config{}))
		staysOff(t, l5net.Dial, wrap(t, testenv.Listen(t, net.Listen, anyPort)))

		outcomes := make(chan l5net.Outcome, 2)
		bad := l5net.Config{Transports: []l5net.Transport{99}, Peers: []netip.Prefix{{}}, RDMATOS: 999, OnOutcome: func(o l5net.Outcome) { outcomes <- o }}
		staysOff(t, (&l5net.Dialer{Config: bad}).Dial, listenWith(t, bad))
		require.Len(t, outcomes, 2)
	})
}

func TestOnlyAPlainNoLeavesTheVariableOff(t *testing.T) {
	for _, value := range []string{"1", `"True"`, " yes\r", "ture", "2"} {
		t.Setenv("L5NET_DISABLE", value)
		l5net.SetEnabled(true)
		staysOff(t, l5net.Dial, listenWith(t, l5net.Config{}))
	}
	for _, value := range []string{"", "0", "False", "off"} {
		t.Setenv("L5NET_DISABLE", value)
		upgrades(t, l5net.Dial, listenWith(t, l5net.Config{}))
	}
}

func TestSetEnabledReachesListenersThatExist(t *testing.T) {
	before := listenWith(t, only(l5net.SHM))
	client, server := upgrades(t, l5net.Dial, before)
	other := testenv.Start(t)
	other.Dial(before.Addr().String()).OnSHM(t)
	testenv.OnSHM(t, testenv.Accept(t, before))

	switchOff(t)
	during := listenWith(t, l5net.Config{})
	for _, ln := range []net.Listener{before, during} { // by an announcement, and by a knock
		staysOff(t, l5net.Dial, ln)
		r := other.Dial(ln.Addr().String())
		r.OnTCP(t, l5net.ErrDisabled)
		require.Contains(t, r.Text, "at the peer: l5net is switched off")
		plain := testenv.Accept(t, ln)
		testenv.OnTCP(t, l5net.ErrDisabled, plain)
		testenv.Say(t, plain, "first")
		other.Hear("first")
	}
	testenv.Talk(t, client, server)

	l5net.SetEnabled(true)
	for _, ln := range []net.Listener{before, during} {
		upgrades(t, l5net.Dial, ln)
		other.Dial(ln.Addr().String()).OnSHM(t)
		testenv.OnSHM(t, testenv.Accept(t, ln))
	}
}

func TestSwitchingOffTheListenerIsEnough(t *testing.T) {
	for name, peers := range map[string]string{"knock": "", "declared": "127.0.0.0/8"} {
		t.Run(name, func(t *testing.T) {
			eachSwitch(t, func(t *testing.T, off func()) {
				t.Setenv("L5NET_PEERS", peers)
				client := testenv.Start(t)
				off()
				t.Setenv("L5NET_SPIN", "100")
				ln := listenWith(t, l5net.Config{})
				client.Dial(ln.Addr().String()).OnTCP(t, l5net.ErrDisabled)
				server := testenv.Accept(t, ln)
				testenv.OnTCP(t, l5net.ErrDisabled, server) // no wrapper, so no wait for a hello
				testenv.Say(t, server, "first")
				client.Hear("first")
			})
		})
	}
}

// Neither the kernel nor the listener may wait for bytes from a dialer that waits itself.
func TestADisabledListenerThatDefersAccept(t *testing.T) {
	client := testenv.Start(t)
	t.Setenv("L5NET_DISABLE", "1")
	t.Setenv("L5NET_PEERS", "192.0.2.0/24")
	ln := listenDeferring(t, 600)
	client.Dial(ln.Addr().String()).OnTCP(t, l5net.ErrDisabled)
}

func TestADeclinedAnnouncementAwaitsNoHello(t *testing.T) {
	client := testenv.Start(t)
	t.Setenv("L5NET_PEERS", "127.0.0.0/8")
	ln := listenWith(t, l5net.Config{})
	client.Dial(ln.Addr().String()).OnSHM(t)
	testenv.Accept(t, ln)
	switchOff(t)
	client.Dial(ln.Addr().String()).OnTCP(t, l5net.ErrDisabled)
	testenv.OnTCP(t, l5net.ErrDisabled, testenv.Accept(t, ln)) // that wait ends with a wrapper
}

func TestADisabledListenerDeclinesAHello(t *testing.T) {
	client, server := containers(t, "", "")
	server.Setenv("L5NET_DISABLE", "1")
	server.Setenv("L5NET_TRANSPORTS", "pigeon")
	client.Dial(server.Listen(serverAddress)).OnTCP(t, l5net.ErrDisabled)
	server.Accept().OnTCP(t, l5net.ErrDisabled)
	client.Talk(server)
}

// Each connection has its own listener's outcome, and none waits for the other's answer.
func TestOneOfTwoSiblingsIsSwitchedOff(t *testing.T) {
	on, off := testenv.Start(t), testenv.Start(t)
	off.Setenv("L5NET_DISABLE", "1")
	address := off.ListenBeside(on.ListenBeside(anyPort))
	on.ServeEcho()
	off.ServeEcho()
	want := map[int]string{on.PID(): "^shm$", off.PID(): "^tcp: .*switched off"}
	for served := map[int]int{}; served[on.PID()] < 3 || served[off.PID()] < 3; {
		r := request(address)
		require.NoError(t, r.err)
		require.Regexp(t, want[r.pid], r.transport)
		served[r.pid]++
	}
}

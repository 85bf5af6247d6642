package ss

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestStoppedProcesses(t *testing.T) {
	// On shared memory, all that fits is stuck each way.
	for on, size := range map[l5net.Transport]int{l5net.SHM: link.MaxDepth, l5net.Unix: 100_000} {
		t.Run(on.String(), func(t *testing.T) {
			const secret = "SECRET.."
			p := connect(t, on)
			p.client.Say(strings.Repeat(secret, size/len(secret)))
			p.server.Say(strings.Repeat(secret, size/len(secret)-1))
			p.server.Hear(secret + secret + "SEC")
			p.client.Stop()
			p.server.Stop()

			r := list(t, p.both())
			require.Empty(t, r.Notes)
			dialed, accepted := r.of(t, p.client), r.of(t, p.server)
			require.Equal(t, fmt.Sprintf("%v: %d in, %d out, 0 read, %d written", on, size-8, size-19, size), dialed.numbers())
			require.Equal(t, fmt.Sprintf("%v: %d in, %d out, 19 read, %d written", on, size-19, size-8, size-8), accepted.numbers())
			require.Equal(t, p.address, dialed.Peer.String())
			require.Equal(t, dialed.Peer, accepted.Local)
			require.Equal(t, dialed.Local, accepted.Peer)
			require.Nil(t, dialed.Device)
			require.Equal(t, []Listener{{Owner: accepted.Owner, Local: *accepted.Local}}, r.Listeners)

			for _, format := range []string{"-json=false", "-json"} {
				_, stdout, stderr := run(p.both(), format)
				require.Contains(t, stdout, strconv.Itoa(size-19))
				require.NotContains(t, stdout+stderr, "SEC")
			}
		})
	}
}

func TestBytesOfAPeerThatWasKilled(t *testing.T) {
	for _, on := range []l5net.Transport{l5net.SHM, l5net.Unix} {
		p := connect(t, on)
		p.client.Say("last words")
		p.client.Kill()
		r := list(t, p.both())
		require.Equal(t, on.String()+": 10 in, 0 out, 0 read, 0 written", r.of(t, p.server).numbers())
		require.Contains(t, r.kinds(), NoProcess)
	}
}

// local returns a connection within this process, and the flag that finds it.
func local(t *testing.T, ln net.Listener) (dialed, accepted net.Conn, port string) {
	dialed, accepted = testenv.Dial(t, l5net.Dial, ln.Addr().String()), testenv.Accept(t, ln)
	testenv.OnSHM(t, dialed, accepted)
	return dialed, accepted, fmt.Sprint("-port=", dialed.LocalAddr().(*net.TCPAddr).Port)
}

func numbersAt(t *testing.T, c net.Conn, port string) string {
	t.Helper()
	r := list(t, onlySelf(), port)
	require.Empty(t, r.Notes)
	for _, listed := range r.Connections {
		if listed.Local.String() == c.LocalAddr().String() {
			return listed.numbers()
		}
	}
	return "not listed"
}

func TestALaterConnectionStartsAtZeroAndGoesWithItsClose(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	local(t, ln) // the others have another slot than the first
	for range 3 {
		dialed, accepted, port := local(t, ln)
		require.Equal(t, "shm: 0 in, 0 out, 0 read, 0 written", numbersAt(t, dialed, port))
		testenv.Talk(t, dialed, accepted)
		testenv.Say(t, dialed, "more")
		require.Equal(t, "shm: 0 in, 4 out, 9 read, 14 written", numbersAt(t, dialed, port))
		require.NoError(t, dialed.Close())
		require.Equal(t, "not listed", numbersAt(t, dialed, port))
		require.Equal(t, "shm: 4 in, 0 out, 10 read, 9 written", numbersAt(t, accepted, port))
		require.NoError(t, accepted.Close())
	}
}

func TestBytesThatWerePeekedAtStillWait(t *testing.T) {
	dialed, accepted, port := local(t, testenv.Listen(t, l5net.Listen, anyPort))
	testenv.Say(t, dialed, "a question")
	raw, err := accepted.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Read(func(uintptr) bool { return true }))
	require.Equal(t, "shm: 10 in, 0 out, 0 read, 0 written", numbersAt(t, accepted, port))
	testenv.Hear(t, accepted, "a q")
	require.Equal(t, "shm: 7 in, 0 out, 3 read, 0 written", numbersAt(t, accepted, port))
}

func TestConnectionsThatComeAndGoGiveNoNote(t *testing.T) {
	for _, on := range []l5net.Transport{l5net.SHM, l5net.Unix} {
		ln := testenv.Listen(t, l5net.Listen, anyPort)
		dialer := l5net.Dialer{Config: l5net.Config{Transports: []l5net.Transport{on}}}
		var running sync.WaitGroup
		running.Go(func() {
			for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
				_, _ = io.Copy(io.Discard, c)
				_ = c.Close()
			}
		})
		done := make(chan struct{})
		go func() {
			defer close(done)
			for data, i := make([]byte, 200_000), 0; i < 100; i++ {
				if c, err := dialer.Dial("tcp", ln.Addr().String()); assert.NoError(t, err) {
					assert.Equal(t, on, l5net.Inspect(c).Transport)
					_, _ = c.Write(data)
					_ = c.Close()
				}
			}
		}()
		for finished := false; !finished; {
			assert.Empty(t, list(t, onlySelf()).Notes)
			select {
			case <-done:
				finished = true
			default:
			}
		}
		require.NoError(t, ln.Close())
		running.Wait()
	}
}

func TestFilters(t *testing.T) {
	a, b := connect(t, l5net.SHM), connect(t, l5net.SHM)
	all := only(a.client.PID(), a.server.PID(), b.client.PID(), b.server.PID(), a.client.PID())
	dialed := list(t, all).of(t, a.client)
	for flags, want := range map[string][2]int{
		"":                                       {4, 2},
		fmt.Sprint("-port=", dialed.Peer.Port()): {2, 1},
		fmt.Sprint("-port=1,", dialed.Peer.Port()): {2, 1},
		"-port=1":                               {0, 0},
		"-process=other," + dialed.Process:      {4, 2},
		"-process=other":                        {0, 0},
		fmt.Sprint("-process=", b.server.PID()): {1, 1},
		fmt.Sprint("-process=", b.server.PID(), " -port=", dialed.Peer.Port()): {0, 0},
	} {
		r := list(t, append(strings.Fields(flags), all)...)
		require.Equal(t, want, [...]int{len(r.Connections), len(r.Listeners)}, flags)
		require.Empty(t, r.Notes)
	}
}

// Connections to different addresses can have one source port, so this test chooses its own.
func TestFilterBySourcePort(t *testing.T) {
	host := testenv.StartInNetwork(t)
	var pids []int
	for i, source := range []int{5000, 5000, 5001} {
		host.SetPortRange(source, source)
		p := connectPeers(t, l5net.SHM, host.StartBeside(t), host.StartBeside(t), fmt.Sprint("127.0.0.1:", 7000+i))
		pids = append(pids, p.client.PID(), p.server.PID())
	}
	for flag, want := range map[string][]int{"-port=5000": pids[:4], "-port=5001": pids[4:]} {
		r := list(t, only(pids...), flag)
		var owners []int
		for _, c := range r.Connections {
			owners = append(owners, c.PID)
		}
		require.ElementsMatch(t, want, owners, flag)
		require.Empty(t, r.Listeners)
		require.Empty(t, r.Notes)
	}
}

func TestJSON(t *testing.T) {
	p := connect(t, l5net.SHM)
	p.client.Say("hello")
	var network unix.Stat_t
	require.NoError(t, unix.Stat("/proc/self/ns/net", &network))
	_, stdout, _ := run("-json", only(p.server.PID()))
	owner := fmt.Sprintf(`"pid": %d, "process": "exe", "netns": %d, "local": %q`, p.server.PID(), network.Ino, p.address)
	require.JSONEq(t, fmt.Sprintf(`{
		"connections": [{%s, "peer": %q, "transport": "shm", "recv_queue": 5, "send_queue": 0,
			"bytes_read": 0, "bytes_written": 0, "device": null, "device_port": null}],
		"listeners": [{%[1]s, "off": false}],
		"notes": []
	}`, owner, list(t, p.both()).of(t, p.client).Local), stdout)

	_, stdout, _ = run("-json", "-port=1", p.both())
	require.JSONEq(t, `{"connections": [], "listeners": [], "notes": []}`, stdout)
}

func TestListeners(t *testing.T) {
	testenv.Listen(t, net.Listen, anyPort)
	ln := testenv.Listen(t, l5net.Listen, ":0")
	listeners := list(t, onlySelf()).Listeners
	require.Len(t, listeners, 1)
	require.Equal(t, ln.Addr().String(), listeners[0].Local.String())
	require.False(t, listeners[0].Off)

	l5net.SetEnabled(false)
	_, stdout, _ := run(onlySelf())
	l5net.SetEnabled(true)
	require.Contains(t, stdout, "\nlisten-off ")

	require.NoError(t, ln.Close())
	require.Empty(t, list(t, onlySelf()).Listeners)

	t.Setenv("L5NET_DISABLE", "1")
	testenv.Listen(t, l5net.Listen, anyPort)
	require.True(t, list(t, onlySelf()).Listeners[0].Off)
}

func TestAnotherUserSeesANoteAndNoRow(t *testing.T) {
	needsRoot(t, "to run as another user")
	r := listAs(t, nil, connect(t, l5net.SHM).both())
	require.Empty(t, r.Connections)
	require.Empty(t, r.Listeners)
	require.Equal(t, []NoteKind{Denied}, r.kinds())
	require.Contains(t, r.Notes[0].Text, "2 processes")
}

func TestWithNoFilter(t *testing.T) {
	if !isolate(t, "hidepid=2") {
		return
	}
	p := connect(t, l5net.SHM)
	r := list(t)
	require.Equal(t, "shm", r.of(t, p.client).Transport)
	require.Equal(t, "shm", r.of(t, p.server).Transport)
	require.Len(t, r.Listeners, 1)
	require.Equal(t, []NoteKind{Hidden}, r.kinds())
	require.Contains(t, r.Notes[0].Text, "PID namespace")

	r = listAs(t, nil)
	require.Empty(t, r.Connections)
	require.Equal(t, []NoteKind{Hidden, Hidden}, r.kinds())
	require.Contains(t, r.Notes[0].Text, "hidepid")
}

func TestALedgerThatTwoProcessesHaveOpen(t *testing.T) {
	server := testenv.Start(t)
	server.Listen(anyPort)
	writable := memfdOf(t, server, ledger.Name)
	r := list(t, only(server.PID(), os.Getpid()))
	require.Len(t, r.Listeners, 1, "as between fork and exec")
	require.Equal(t, []NoteKind{Unreadable}, r.kinds())

	readable, err := os.Open(fmt.Sprint("/proc/self/fd/", writable.Fd()))
	require.NoError(t, err)
	defer readable.Close()
	require.NoError(t, writable.Close())
	require.Empty(t, list(t, onlySelf()).Listeners, "as in another l5 ss")
}

// Both sockets are in the dialer's network namespace, and the dialer is not asked for.
func TestUnixSocketsInAnotherNetwork(t *testing.T) {
	if needsIP(t); !isolate(t, "") {
		return
	}
	client, server := testenv.TwoHosts(t)
	dir := testenv.ShortDir(t)
	for _, p := range []*testenv.Peer{client, server} {
		p.Setenv("L5NET_PEERS", "192.0.2.0/24")
		p.Setenv("L5NET_DIR", dir)
	}
	p := connectPeers(t, l5net.Unix, client, server, "192.0.2.2:7000")
	client.Say("a question")
	server.Say("no")
	require.Equal(t, "unix: 10 in, 2 out, 0 read, 2 written", list(t, only(server.PID())).of(t, server).numbers())
	r := list(t, p.both())
	require.Equal(t, "unix: 2 in, 10 out, 0 read, 10 written", r.of(t, client).numbers())
	require.NotEqual(t, r.of(t, client).Network, r.of(t, server).Network)

	r = listAs(t, []uintptr{unix.CAP_SYS_PTRACE, unix.CAP_DAC_READ_SEARCH}, only(server.PID()))
	require.Equal(t, "unix: ? in, ? out, 0 read, 2 written", r.of(t, server).numbers())
	require.Equal(t, []NoteKind{Unreadable}, r.kinds())
	require.Contains(t, r.Notes[0].Text, "CAP_SYS_ADMIN")
}

func TestAProcessWithNoDescriptorForALedger(t *testing.T) {
	client, server := testenv.Start(t), testenv.Start(t)
	client.SpareDescriptors(12)
	connectPeers(t, l5net.SHM, client, server, anyPort)
	client.Talk(server)
	r := list(t, only(client.PID()))
	require.Empty(t, r.Connections)
	require.Equal(t, []NoteKind{NoLedger}, r.kinds())
	require.Equal(t, client.PID(), *r.Notes[0].PID)
}

package l5net_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// A reply says who answered a request, and how.
type reply struct {
	pid       int
	transport string
	err       error
}

// request makes one request on a new connection. A POST is never retried.
func request(address string) reply {
	var dialed l5net.Info
	client := http.Client{Timeout: testenv.Patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			c, err := l5net.DialContext(ctx, network, address)
			dialed = l5net.Inspect(c)
			return c, err
		},
	}}
	resp, err := client.Post("http://"+address, "text/plain", strings.NewReader("hello"))
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	r := reply{transport: resp.Header.Get("Transport")}
	r.pid, _ = strconv.Atoi(resp.Header.Get("Pid"))
	if body, err := io.ReadAll(resp.Body); string(body) != "hello" || r.transport != dialed.Transport.String() {
		r.err = fmt.Errorf("%q, %w, on %s here and %v there", body, err, dialed.Transport, r.transport)
	} else if dialed.Reason != nil {
		r.transport += ": " + dialed.Reason.Error()
	}
	return r
}

// allServe makes requests until each of servers has had some. All must upgrade.
func allServe(t *testing.T, address string, servers ...*testenv.Peer) {
	t.Helper()
	served := map[int]int{}
	for _, s := range servers {
		for tries := 0; served[s.PID()] < 3; tries++ {
			require.Less(t, tries, 10_000, "a server gets no connection")
			r := request(address)
			require.NoError(t, r.err)
			require.Equal(t, "shm", r.transport)
			served[r.pid]++
		}
	}
	require.Len(t, served, len(servers))
}

// socket returns a listening socket on which this process never accepts.
func socket(t *testing.T, listen func(network, address string) (net.Listener, error)) (*os.File, string) {
	ln := testenv.Listen(t, listen, testenv.FreshAddress())
	file, err := ln.(interface{ File() (*os.File, error) }).File()
	require.NoError(t, err)
	defer file.Close()
	// Passing that file to a child would make the socket blocking for everyone.
	raw, err := file.SyscallConn()
	require.NoError(t, err)
	var fd int
	require.NoError(t, raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) }))
	require.NoError(t, err)
	copied := os.NewFile(uintptr(fd), "socket")
	t.Cleanup(func() { _ = copied.Close() })
	return copied, ln.Addr().String()
}

func TestSeveralProcessesOnOnePort(t *testing.T) {
	survive := func(t *testing.T, address string, servers []*testenv.Peer) {
		for _, s := range servers {
			s.ServeEcho()
		}
		allServe(t, address, servers...)
		for _, s := range servers[:3] { // more than a dialer would look past
			s.Kill()
		}
		allServe(t, address, servers[3:]...)
		servers[4].Kill()
		allServe(t, address, servers[3])
	}
	t.Run("SO_REUSEPORT", func(t *testing.T) {
		address, servers := anyPort, make([]*testenv.Peer, 5)
		for i := range servers {
			servers[i] = testenv.Start(t)
			address = servers[i].ListenBeside(address)
		}
		survive(t, address, servers)
	})
	// The master's own listener must take nothing, whichever package made it.
	for name, listen := range map[string]func(string, string) (net.Listener, error){"net": net.Listen, "l5net": l5net.Listen} {
		t.Run("inherited from "+name, func(t *testing.T) {
			file, address := socket(t, listen)
			servers := make([]*testenv.Peer, 5)
			for i := range servers {
				servers[i] = testenv.StartWithListener(t, file, 0)
			}
			for _, s := range servers[1:] { // so does a worker that has yet to serve
				s.ServeEcho()
			}
			for range 20 {
				r := request(address)
				require.NoError(t, r.err)
				require.Equal(t, "shm", r.transport)
			}
			for _, s := range servers[:4] {
				s.Kill()
			}
			allServe(t, address, servers[4])
		})
	}
}

func TestAPlainSiblingIsLeftAlone(t *testing.T) {
	file, address := socket(t, l5net.Listen)
	plain, err := net.FileListener(file)
	require.NoError(t, err)
	defer plain.Close()
	client := testenv.Dial(t, l5net.Dial, address)
	testenv.OnTCP(t, l5net.ErrNoAnswer, client)
	testenv.Talk(t, client, testenv.Accept(t, plain))
}

func TestGracefulRestartUnderLoad(t *testing.T) {
	for name, limit := range map[string]int{"bare": 0, "LimitListener": 64} {
		t.Run(name, func(t *testing.T) {
			file, address := socket(t, net.Listen)
			current := testenv.StartWithListener(t, file, limit)
			current.ServeEcho()

			replies := make(chan reply)
			ctx, stop := context.WithCancel(t.Context())
			var load sync.WaitGroup
			defer load.Wait()
			defer stop()
			for range 4 {
				load.Go(func() {
					for ctx.Err() == nil {
						r := request(address)
						assert.NoError(t, r.err)
						select {
						case replies <- r:
						default:
						}
					}
				})
			}
			for range 8 {
				next := testenv.StartWithListener(t, file, limit)
				next.ServeEcho()
				current.Retire()
				current.Kill()
				current = next
				for upgraded, tries := 0, 0; upgraded < 10; tries++ {
					require.Less(t, tries, 1000, "connections to the new process do not upgrade")
					if r := testenv.Await(t, replies); r.pid == next.PID() && r.transport == "shm" {
						upgraded++
					}
				}
			}
		})
	}
}

func TestAcceptReturnsWhatASharedListenerHadTaken(t *testing.T) {
	inner := testenv.Listen(t, net.Listen, anyPort)
	successor := inherit(t, inner)
	defer successor.Close()
	ln := wrap(t, inner)
	client := testenv.Dial(t, l5net.Dial, ln.Addr().String())
	require.NoError(t, ln.Close())
	server := testenv.Accept(t, ln)
	testenv.OnSHM(t, client, server)
	testenv.Talk(t, client, server)
	require.ErrorIs(t, testenv.Go(t, ln.Accept).Err(), net.ErrClosed)
}

func TestShutdownFinishesARequest(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	entered, served := make(chan net.Conn, 1), make(chan error, 1)
	finish := make(chan struct{})
	var accepted net.Conn
	server := http.Server{
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { accepted = c; return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			entered <- accepted
			<-finish
			w.Header().Set("Transport", "shm")
			_, _ = io.Copy(w, r.Body)
		}),
	}
	go func() { served <- server.Serve(ln) }()
	replied, shut := make(chan reply, 1), make(chan error, 1)
	go func() { replied <- request(ln.Addr().String()) }()
	testenv.OnSHM(t, testenv.Await(t, entered))
	go func() { shut <- server.Shutdown(t.Context()) }()
	require.ErrorIs(t, testenv.Await(t, served), http.ErrServerClosed)
	close(finish)
	require.NoError(t, testenv.Await(t, replied).err)
	require.NoError(t, testenv.Await(t, shut))
}

func TestServerThatDropsRoot(t *testing.T) {
	client := testenv.StartAs(t, 2002)
	first, second := testenv.Start(t), testenv.Start(t)
	address := second.ListenBeside(first.ListenBeside(anyPort))
	for _, s := range []*testenv.Peer{first, second} {
		s.DropRoot(2001)
		s.ServeEcho()
	}
	allServe(t, address, first, second)
	client.Dial(address).OnSHM(t)
	first.Kill() // the second then takes a name as its new user
	for range 20 {
		client.Dial(address).OnSHM(t)
	}
}

package l5net_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/test/strictdev"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// reasonNames lists the reason for each of shm, unix, rdma and tcp, with "@" if it is the peer's.
func reasonNames(c net.Conn) string {
	var words []string
	for _, t := range []l5net.Transport{l5net.SHM, l5net.Unix, l5net.RDMA, l5net.TCP} {
		word := "used"
		if why := l5net.Inspect(c).Why(t); why != nil {
			kind, detail := reason.Explain(why)
			if word = kind.Name(); strings.HasPrefix(detail, "at the peer") {
				word += "@"
			}
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestWhy(t *testing.T) {
	for _, c := range []struct {
		dialer, listener l5net.Config
		dialed, accepted string
	}{
		{only(), only(), "used not_needed not_needed not_needed", "used not_needed not_needed not_needed"},
		{only(), only(l5net.Unix), "disabled@ used not_needed not_needed", "disabled used disabled disabled"},
		{only(l5net.Unix, l5net.SHM), only(), "not_needed used disabled disabled", "not_needed used disabled@ not_needed"},
		{only(l5net.SHM, l5net.TCP), only(l5net.Unix, l5net.TCP), "disabled@ disabled disabled used", "disabled disabled@ disabled used"},
		{only(), only(l5net.TCP), "plain_peer plain_peer plain_peer used", "disabled disabled disabled used"},
	} {
		client, server := connect(t, (&l5net.Dialer{Config: c.dialer}).Dial, listenWith(t, c.listener))
		require.Equal(t, [2]string{c.dialed, c.accepted}, [2]string{reasonNames(client), reasonNames(server)}, "%v to %v", c.dialer.Transports, c.listener.Transports)
		for _, info := range []l5net.Info{l5net.Inspect(client), l5net.Inspect(server)} {
			require.Equal(t, info.Transport == l5net.SHM, info.Reason == nil, info)
		}
	}
}

func TestInfoNamesTheDevice(t *testing.T) {
	strictdev.Install(t, strictdev.Options{})
	client, server := connect(t, (&l5net.Dialer{Config: only(l5net.RDMA)}).Dial, listenWith(t, only()))
	for _, c := range []net.Conn{client, server} {
		require.Equal(t, "rdma (strict-127.0.0.1 port 1)", l5net.Inspect(c).String())
	}
}

func TestOnOutcome(t *testing.T) {
	outcomes := make(chan l5net.Outcome, 4)
	config := l5net.Config{Transports: []l5net.Transport{l5net.SHM}, OnOutcome: func(o l5net.Outcome) { outcomes <- o }}
	ln := listenWith(t, config)
	plain := testenv.Dial(t, net.Dial, ln.Addr().String())
	accept := testenv.Go(t, ln.Accept)
	o := testenv.Await(t, outcomes)
	require.True(t, o.Dropped && !o.Dialed)
	require.ErrorIs(t, o.Reason, l5net.ErrPlainPeer)
	require.Equal(t, plain.LocalAddr().String(), o.RemoteAddr.String())

	ends := map[bool]net.Conn{true: testenv.Dial(t, (&l5net.Dialer{Config: config}).Dial, ln.Addr().String()), false: accept.Conn()}
	require.Len(t, outcomes, 2)
	for range 2 {
		o := <-outcomes
		require.Equal(t, fmt.Sprint(ends[o.Dialed].LocalAddr(), " with ", ends[o.Dialed].RemoteAddr(), ": shm"), o.String())
		delete(ends, o.Dialed)
	}
}

func TestSnapshot(t *testing.T) {
	before := l5net.Snapshot()
	a, b := shmPair(t)
	connect(t, l5net.Dial, testenv.Listen(t, net.Listen, anyPort))
	const size = 1<<20 + 5
	_, err := a.Write(make([]byte, size))
	require.NoError(t, err)
	_, err = io.ReadFull(b, make([]byte, 3))
	require.NoError(t, err)

	now := l5net.Snapshot()
	require.EqualValues(t, 2, now.Connections[l5net.SHM]-before.Connections[l5net.SHM])
	require.EqualValues(t, 1, now.Connections[l5net.TCP]-before.Connections[l5net.TCP])
	require.EqualValues(t, 1, now.Fallbacks["plain_peer"]-before.Fallbacks["plain_peer"])
	require.EqualValues(t, size, now.BytesWritten[l5net.SHM]-before.BytesWritten[l5net.SHM])
	require.EqualValues(t, 3, now.BytesRead[l5net.SHM]-before.BytesRead[l5net.SHM])
	require.GreaterOrEqual(t, now.Open[l5net.SHM], int64(2))
	require.Greater(t, now.BufferBytes, int64(size/2))

	require.NoError(t, a.Close())
	_, err = io.Copy(io.Discard, b)
	require.NoError(t, err)
	after := l5net.Snapshot()
	require.Less(t, after.Open[l5net.SHM], now.Open[l5net.SHM])
	require.EqualValues(t, size, after.BytesRead[l5net.SHM]-before.BytesRead[l5net.SHM])

	text, err := json.Marshal(after)
	require.NoError(t, err)
	require.Contains(t, string(text), `"Open":{"rdma":`)
	var decoded l5net.Stats
	require.NoError(t, json.Unmarshal(text, &decoded))
	require.Equal(t, after, decoded)
}

func TestEveryReasonIsExportedAndHasACure(t *testing.T) {
	source, err := os.ReadFile("inspect.go")
	require.NoError(t, err)
	doc, err := os.ReadFile("../docs/reasons.md")
	require.NoError(t, err)
	exported := regexp.MustCompile(`(Err\w+) error = reason\.`).FindAllSubmatch(source, -1)
	require.Len(t, exported, int(reason.Kinds)-1)
	for _, name := range exported {
		require.Regexp(t, "(?m)^\\| `"+string(name[1])+"` \\|( [^|]+ \\|){3}$", string(doc))
	}
	for kind := reason.Kind(1); kind < reason.Kinds; kind++ {
		require.Contains(t, string(doc), "| `"+kind.Name()+"` |")
	}
}

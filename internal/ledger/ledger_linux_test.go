package ledger

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// start checks that the test leaves no ledger.
func start(t *testing.T) {
	t.Cleanup(func() {
		Sweep()
		require.False(t, exists())
		maps, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		require.False(t, strings.Contains(string(maps), Name))
	})
}

func exists() bool {
	own.mu.Lock()
	defer own.mu.Unlock()
	return own.file != nil
}

func show(t *testing.T, c Connection) *Entry {
	e := new(Entry)
	e.Open()
	e.Show(c)
	t.Cleanup(e.Close)
	return e
}

func ownFile(t *testing.T) *os.File {
	f, err := os.Open(fmt.Sprint("/proc/self/fd/", own.file.fd))
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func contents(t *testing.T) Contents {
	c, err := Read(ownFile(t))
	require.NoError(t, err)
	return c
}

// limit lowers one of this process's limits until restore is called.
func limit(t *testing.T, resource int, to uint64) (restore func()) {
	var old unix.Rlimit
	require.NoError(t, unix.Getrlimit(resource, &old))
	require.NoError(t, unix.Setrlimit(resource, &unix.Rlimit{Cur: to, Max: old.Max}))
	return func() { require.NoError(t, unix.Setrlimit(resource, &old)) }
}

func TestAnEntryAsAReaderSeesIt(t *testing.T) {
	start(t)
	c := Connection{
		Local: netip.MustParseAddrPort("192.0.2.1:1"), Remote: netip.MustParseAddrPort("[2001:db8::1]:65535"), Transport: 3,
		Path: Path{Source: Gauges, FD: 4, Slot: 5, End: 1, Device: "mlx5_0", DevicePort: 2},
	}
	e := show(t, c)
	read, written, held := e.StreamGauges()
	unread, unacked := e.LinkGauges()
	for i, g := range []Gauge{read, written, held, unread, unacked} {
		g.Set(10 * i)
		g.Add(1)
	}
	item := contents(t).Items[0]
	require.Equal(t, c, item.Connection)
	require.Equal(t, []uint64{1, 11, 21, 31, 41}, []uint64{item.Read, item.Written, item.Held, item.Unread, item.Unacked})
	require.True(t, item.Current(ownFile(t)))

	e.Close()
	require.Empty(t, contents(t).Items)
	show(t, Connection{})
	require.False(t, item.Current(ownFile(t)))
	require.Equal(t, []Item{{index: item.index, generation: item.generation + 1}}, contents(t).Items)
}

func TestListenersThatAreOff(t *testing.T) {
	start(t)
	defer SetOff(false)
	SetOff(true) // before there is a file
	address := netip.MustParseAddrPort("[::]:80")
	defer Listen(address, false).Close()
	defer Listen(address, true).Close()
	defer Listen(netip.AddrPort{}, false).Close()
	off := func() (all []bool) {
		for _, item := range contents(t).Items {
			require.True(t, item.Listens)
			all = append(all, item.Off)
		}
		return all
	}
	require.Equal(t, []bool{true, true}, off())
	SetOff(false)
	require.Equal(t, []bool{false, true}, off())
}

func TestItGrowsOverSeveralChunks(t *testing.T) {
	start(t)
	const entries = 2*chunkRecords + 1
	for i := range entries {
		show(t, Connection{Path: Path{Slot: i}})
	}
	items := contents(t).Items
	require.Len(t, items, entries)
	for i, item := range items {
		require.Equal(t, i, item.Slot)
	}
}

func TestEntriesBeyondTheFileSizeLimitAreCounted(t *testing.T) {
	start(t)
	fit := os.Getpagesize()/recordSize - 1
	restore := limit(t, unix.RLIMIT_FSIZE, uint64(os.Getpagesize())+1)
	var last *Entry
	for range fit + 2 {
		last = show(t, Connection{})
	}
	restore()
	read, _, _ := last.StreamGauges()
	read.Add(1)
	require.Len(t, contents(t).Items, fit)
	require.EqualValues(t, 2, contents(t).Unlisted)
	last.Close()
	require.EqualValues(t, 1, contents(t).Unlisted)
}

func TestItLeavesTheLastDescriptorsAlone(t *testing.T) {
	start(t)
	restore := limit(t, unix.RLIMIT_NOFILE, spareDescriptors+2) // the standard streams have three
	show(t, Connection{})
	restore()
	show(t, Connection{})
	require.False(t, exists(), "nor does it try again at once")

	own.retryAt = 0
	show(t, Connection{})
	require.Len(t, contents(t).Items, 1)
	require.EqualValues(t, 2, contents(t).Unlisted)
}

func TestItIsKeptForTheNextEntryAndThenGoes(t *testing.T) {
	start(t)
	e := show(t, Connection{})
	Sweep()
	require.True(t, exists())
	synctest.Test(t, func(*testing.T) { e.Close() }) // the timer must be a real one
	file := own.file
	require.Zero(t, testing.AllocsPerRun(100, func() {
		e.Open()
		e.Show(Connection{})
		e.Close()
	}))
	require.Same(t, file, own.file)
	require.Eventually(t, func() bool { return !exists() }, 30*time.Second, 10*time.Millisecond)
}

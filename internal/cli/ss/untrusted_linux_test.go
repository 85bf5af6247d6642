package ss

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// overwrite changes a file until the test ends.
func overwrite(t *testing.T, file *os.File, at int64, with []byte) {
	old := make([]byte, len(with))
	_, err := file.ReadAt(old, at)
	require.NoError(t, err)
	_, err = file.WriteAt(with, at)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = file.WriteAt(old, at) })
}

func word(n uint32) []byte { return binary.NativeEndian.AppendUint32(nil, n) }

func ones(n int) []byte { return bytes.Repeat([]byte{0xff}, n) }

// The offsets are those in docs/ss.md.
func TestACorruptLedger(t *testing.T) {
	const entry, unknownQueues = 256, "shm: ? in, ? out, 0 read, 0 written"
	p := connect(t, l5net.SHM)
	file := memfdOf(t, p.client, ledger.Name)
	for name, c := range map[string]struct {
		at   int64
		with []byte
		note NoteKind
		row  string
	}{
		"blank":       {0, make([]byte, 512), Unreadable, ""},
		"magic":       {0, ones(8), Corrupt, ""},
		"version":     {8, word(2), Version, ""},
		"count":       {16, ones(4), Corrupt, ""},
		"unlisted":    {20, word(3), Unlisted, "shm: 0 in, 0 out, 0 read, 0 written"},
		"whole entry": {entry, ones(256), Corrupt, ""},
		"no source":   {entry + 10, []byte{0}, Unreadable, unknownQueues},
		"no socket":   {entry + 10, []byte{byte(ledger.Socket)}, Corrupt, unknownQueues},
		"end":         {entry + 11, []byte{2}, Corrupt, unknownQueues},
		"a pipe":      {entry + 12, word(0), Corrupt, unknownQueues},
		"no file":     {entry + 12, word(1000), Unreadable, unknownQueues},
		"slot":        {entry + 16, word(4096), Corrupt, unknownQueues},
	} {
		t.Run(name, func(t *testing.T) {
			overwrite(t, file, c.at, c.with)
			r := list(t, only(p.client.PID()))
			require.Equal(t, []NoteKind{c.note}, r.kinds(), r.Notes)
			if c.row == "" {
				require.Empty(t, r.Connections)
			} else {
				require.Equal(t, c.row, r.of(t, p.client).numbers())
			}
		})
	}

	overwrite(t, file, entry+192, []byte("\x1b[2J\n"))
	require.Equal(t, `\x1b[2J\x0a`, *list(t, only(p.client.PID())).of(t, p.client).Device)

	// The process itself takes no notice.
	overwrite(t, file, 0, ones(4096))
	p.client.Talk(p.server)
	p.client.Dial(p.address).OnSHM(t)
	p.server.Accept().OnSHM(t)
	p.client.Talk(p.server)
}

func TestACorruptSegment(t *testing.T) {
	const firstTail = 4096 + 256
	p := connect(t, l5net.SHM)
	p.client.Say("hello")
	overwrite(t, memfdOf(t, p.client, memfd.Name), firstTail, ones(8))
	r := list(t, p.both())
	require.Equal(t, []NoteKind{Corrupt, Corrupt}, r.kinds())
	require.Equal(t, "shm: ? in, ? out, 0 read, 5 written", r.of(t, p.client).numbers())

	status, _, stderr := run(p.both())
	require.Zero(t, status)
	require.Contains(t, stderr, "impossible ring index")
	_, stdout, _ := run("-json", p.both())
	require.Contains(t, stdout, `"recv_queue": null`)
}

func TestAnOddProcessName(t *testing.T) {
	const name, escaped = "\x1b[2J\n) \t\xff%s", `\x1b[2J\x0a)\x20\x09\xff%s`
	old, err := os.ReadFile("/proc/self/comm")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("/proc/self/comm", []byte(name), 0))
	t.Cleanup(func() { _ = os.WriteFile("/proc/self/comm", bytes.TrimSpace(old), 0) })
	testenv.Listen(t, l5net.Listen, anyPort)

	for _, spelling := range []string{name, escaped} {
		require.Equal(t, escaped, list(t, onlySelf(), "-process", spelling).Listeners[0].Process)
	}
	_, stdout, _ := run(onlySelf())
	require.Equal(t, 2, strings.Count(stdout, "\n"))
	require.Contains(t, stdout, " "+escaped+" ")
}

func TestLedgersThatAreEmptyOrTooMany(t *testing.T) {
	for range maxLedgers + 2 {
		fd, err := memfd.CreateNamed(ledger.Name, 0)
		require.NoError(t, err)
		defer unix.Close(fd)
	}
	require.Equal(t, []NoteKind{Corrupt, Corrupt}, list(t, onlySelf()).kinds())
}

func TestOtherFilesWithTheLedgersName(t *testing.T) {
	needsRoot(t, "to make a file system")
	// It is mounted nowhere, so /proc shows its files as if they were in the root.
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	require.NoError(t, err)
	defer unix.Close(config)
	require.NoError(t, unix.FsconfigCreate(config))
	root, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, 0)
	require.NoError(t, err)
	defer unix.Close(root)

	const name = "memfd:" + ledger.Name
	for _, mode := range []uint32{unix.S_IFIFO, unix.S_IFREG} {
		require.NoError(t, unix.Mknodat(root, name, mode|0o600, 0))
		fd, err := unix.Openat(root, name, unix.O_RDWR|unix.O_CLOEXEC, 0)
		require.NoError(t, err)
		require.NoError(t, unix.Unlinkat(root, name, 0))
		r := list(t, onlySelf())
		require.NoError(t, unix.Close(fd))
		require.Equal(t, []NoteKind{Corrupt}, r.kinds())
		require.Contains(t, r.Notes[0].Text, errNotMemfd.Error())
	}
}

func TestAFileThatNeverAnswersIsGivenUp(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, unix.Mkfifo(dir+"/maps", 0o600)) // to open it waits for a writer
	held, err := os.Open(dir)
	require.NoError(t, err)
	defer held.Close()
	reader := patientReader{wait: time.Millisecond}
	for range maxAbandoned + 2 {
		_, err := reader.search(&process{dir: int(held.Fd())}, "maps", hasSegment)
		require.ErrorIs(t, err, errStuck)
	}
	require.Equal(t, maxAbandoned, reader.abandoned)
	writer, err := os.OpenFile(dir+"/maps", os.O_RDWR, 0)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
}

func TestLedgersOfHolesUseUpTheirUsersAllowance(t *testing.T) {
	for range 2 {
		fd, err := memfd.CreateNamed(ledger.Name, userAllowance)
		require.NoError(t, err)
		defer unix.Close(fd)
		_, err = unix.Pwrite(fd, slices.Concat([]byte("l5ledger"), word(1), word(0), word(1<<19+1)), 0)
		require.NoError(t, err)
	}
	r := list(t, onlySelf())
	require.Equal(t, []NoteKind{Unreadable}, r.kinds())
	require.Contains(t, r.Notes[0].Text, errAllowance.Error())
}

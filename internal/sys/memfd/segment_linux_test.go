package memfd

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const size = 1 << 20

func closing(t *testing.T, fd int) int {
	t.Cleanup(func() { _ = unix.Close(fd) })
	return fd
}

// shared returns two mappings of a new file.
func shared(t *testing.T) (ours, theirs []byte, fd int) {
	fd, err := Create(size)
	require.NoError(t, err)
	require.NoError(t, Check(closing(t, fd), size))
	ours, err = Map(fd, 0, size)
	require.NoError(t, err)
	t.Cleanup(func() { Unmap(ours) })
	theirs, err = Map(fd, 0, size)
	require.NoError(t, err)
	t.Cleanup(func() { Unmap(theirs) })
	return ours, theirs, fd
}

func memfd(t *testing.T, size int64, seals int) int {
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	require.NoError(t, err)
	require.NoError(t, unix.Ftruncate(closing(t, fd), size))
	_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	require.NoError(t, err)
	return fd
}

func backed(t *testing.T, fd int) int {
	var st unix.Stat_t
	require.NoError(t, unix.Fstat(fd, &st))
	return int(st.Blocks) * 512
}

func TestCreateIsSharedSparseAndSealed(t *testing.T) {
	ours, theirs, fd := shared(t)
	require.Zero(t, backed(t, fd))
	ours[size-1] = 7
	require.EqualValues(t, 7, theirs[size-1])
	require.Equal(t, os.Getpagesize(), backed(t, fd))

	require.ErrorIs(t, unix.Ftruncate(fd, size-1), unix.EPERM)
	require.ErrorIs(t, unix.Ftruncate(fd, size+1), unix.EPERM)
	_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_FUTURE_WRITE)
	require.ErrorIs(t, err, unix.EPERM)

	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	require.NoError(t, err)
	require.Equal(t, unix.FD_CLOEXEC, flags)
}

func TestCreateReportsAFailure(t *testing.T) {
	fd, err := Create(-1)
	require.ErrorIs(t, err, unix.EINVAL)
	require.Equal(t, -1, fd)
}

func TestCheckRefusesUnsafeFiles(t *testing.T) {
	open := func(path string, flags int) int {
		fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o600)
		require.NoError(t, err)
		return closing(t, fd)
	}
	file := open(filepath.Join(t.TempDir(), "file"), unix.O_RDWR|unix.O_CREAT)
	require.NoError(t, unix.Ftruncate(file, size))
	var pipe [2]int
	require.NoError(t, unix.Pipe2(pipe[:], unix.O_CLOEXEC))
	closing(t, pipe[1])

	type refusal struct {
		fd   int
		text string
	}
	cases := map[string]refusal{
		"no seals":      {memfd(t, size, 0), "not sealed"},
		"can shrink":    {memfd(t, size, seals&^unix.F_SEAL_SHRINK), "not sealed"},
		"can grow":      {memfd(t, size, seals&^unix.F_SEAL_GROW), "not sealed"},
		"can be sealed": {memfd(t, size, seals&^unix.F_SEAL_SEAL), "not sealed"},
		"empty":         {memfd(t, 0, seals), "has 0 bytes"},
		"short":         {memfd(t, size-1, seals), "has 1048575 bytes, not 1048576"},
		"4 GiB longer":  {memfd(t, 1<<32+size, seals), "has 4296015872 bytes"},
		"a file":        {file, "not sealed"},
		"a directory":   {open(t.TempDir(), unix.O_RDONLY), "not sealed"},
		"a pipe":        {closing(t, pipe[0]), "not sealed"},
		"no descriptor": {-1, "not sealed"},
	}
	// Where the kernel has no huge pages, no peer can offer them either.
	if fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING|unix.MFD_HUGETLB); err == nil {
		require.NoError(t, seal(closing(t, fd), 0))
		cases["huge pages"] = refusal{fd, "not ordinary memory"}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			err := Check(c.fd, size)
			require.ErrorIs(t, err, ErrUnsafe)
			require.ErrorContains(t, err, c.text)
		})
	}
}

func TestMapRefusesAFileSealedAgainstWrites(t *testing.T) {
	_, err := Map(memfd(t, size, seals|unix.F_SEAL_WRITE), 0, size)
	require.ErrorIs(t, err, os.ErrPermission)
}

func TestFreeReturnsPages(t *testing.T) {
	ours, theirs, fd := shared(t)
	page, want := os.Getpagesize(), bytes.Repeat([]byte{1}, size)
	copy(ours, want)
	require.Equal(t, size, backed(t, fd))

	require.NoError(t, unix.Mlock(theirs[:2*page])) // which MADV_REMOVE would refuse
	require.NoError(t, Free(fd, int64(page), int64(size-2*page)))
	require.Equal(t, 2*page, backed(t, fd))
	clear(want[page : size-page])
	require.True(t, bytes.Equal(want, ours), "the freed pages, and only they, read as zeros")
}

func TestBackFillsHoles(t *testing.T) {
	ours, _, fd := shared(t)
	require.NoError(t, Back(ours[:size/2]))
	require.Equal(t, size/2, backed(t, fd))
}

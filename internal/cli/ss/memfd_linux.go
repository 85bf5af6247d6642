package ss

import (
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/memfd"
)

var errNotMemfd = errors.New("the file is not l5net's memory")

func memfdLink(name string) string { return "/memfd:" + name + " (deleted)" }

// A memfdDevice is the number of the kernel's own file system, which has every ordinary memfd.
type memfdDevice uint64

func findMemfdDevice() (memfdDevice, error) {
	fd, err := memfd.CreateNamed("l5-ss", 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	f, err := statFile(fd)
	return f.device, err
}

// A memfdFile is another process's memfd. It is never mapped: that would fill its
// holes, and a file that shrinks would raise SIGBUS.
type memfdFile struct {
	fd int
	fileInfo
}

type fileInfo struct {
	device memfdDevice
	inode  uint64
	size   int64
}

// statFile does not ask a file system's server, which might never answer, unless it has no statx.
func statFile(fd int) (fileInfo, error) {
	var x unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_INO|unix.STATX_SIZE, &x) == nil {
		return fileInfo{memfdDevice(unix.Mkdev(x.Dev_major, x.Dev_minor)), x.Ino, int64(x.Size)}, nil
	}
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	return fileInfo{memfdDevice(st.Dev), st.Ino, st.Size}, os.NewSyscallError("fstat", err)
}

// open opens p's descriptor for reading, if it is a memfd of that name. Any file can have such a
// name, and to open a FIFO or a device can wait, or do harm. So it first holds the file by O_PATH.
func (d memfdDevice) open(p *process, fd int, name string) (*memfdFile, error) {
	held, err := unix.Openat(p.dir, descriptorPath(fd), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(held)
	path := "/proc/self/fd/" + strconv.Itoa(held)
	target, err := readLink(unix.AT_FDCWD, path)
	if err != nil {
		return nil, errors.New("this process is not in /proc") // and the other has not gone
	}
	if target != memfdLink(name) {
		return nil, errNotMemfd
	}
	info, err := statFile(held)
	if err != nil {
		return nil, err
	} else if info.device != d {
		return nil, errNotMemfd
	}
	opened, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0) // a lease could make it wait
	if err != nil {
		return nil, err
	}
	return &memfdFile{opened, info}, nil
}

// ReadAt implements io.ReaderAt. Only its end cuts a read of memory short.
func (f *memfdFile) ReadAt(p []byte, at int64) (int, error) {
	n, err := unix.Pread(f.fd, p, at)
	if err == nil && n < len(p) {
		return n, io.EOF
	}
	return max(n, 0), os.NewSyscallError("pread", err)
}

func (f *memfdFile) close() { _ = unix.Close(f.fd) }

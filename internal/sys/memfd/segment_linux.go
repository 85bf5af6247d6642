package memfd

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// With these seals nobody can resize the file, so no access to its mapping can
// raise SIGBUS.
const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// ErrUnsafe is wrapped by the error for a file that must not be mapped.
var ErrUnsafe = errors.New("unsafe shared memory")

// Name is that of a file from Create.
const Name = "l5net"

// Create makes a sealed file of zeros. Only the pages that are touched take memory.
func Create(size int64) (fd int, err error) { return CreateNamed(Name, size) }

// CreateNamed is Create with the name that /proc shows.
func CreateNamed(name string, size int64) (fd int, err error) {
	const flags = unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	fd, err = unix.MemfdCreate(name, flags|unix.MFD_NOEXEC_SEAL)
	if errors.Is(err, unix.EINVAL) { // before Linux 6.3
		fd, err = unix.MemfdCreate(name, flags)
	}
	if err != nil {
		return -1, os.NewSyscallError("memfd_create", err)
	}
	if err = seal(fd, size); err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func seal(fd int, size int64) error {
	if err := unix.Ftruncate(fd, size); err != nil {
		return os.NewSyscallError("ftruncate", err)
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	return os.NewSyscallError("fcntl", err)
}

// Check returns nil if a file from a peer is safe to map, and has the given size.
func Check(fd int, size int64) error {
	// Seals come first: asking for them never waits for a file system's
	// server, and the size means nothing until it is sealed.
	if got, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err != nil || got&seals != seals {
		return fmt.Errorf("%w: the file is not sealed", ErrUnsafe)
	}
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil {
		return os.NewSyscallError("fstatfs", err)
	}
	if fs.Type != unix.TMPFS_MAGIC { // a sealed file of huge pages can still raise SIGBUS
		return fmt.Errorf("%w: the file is not ordinary memory", ErrUnsafe)
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return os.NewSyscallError("fstat", err)
	}
	if st.Size != size {
		return fmt.Errorf("%w: the file has %d bytes, not %d", ErrUnsafe, st.Size, size)
	}
	return nil
}

// Free gives whole pages of a file back to the system, for every process that maps
// them. They read as zeros afterwards. Unlike MADV_REMOVE, it needs no mapping and
// works on a locked one.
func Free(fd int, offset, size int64) error {
	return os.NewSyscallError("fallocate", unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size))
}

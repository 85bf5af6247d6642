package sock

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Listeners are found in a Dir by their TCP address. Each address has a folder, in
// which each of its listeners has a socket file with a random name. So a lookup never
// lists the Dir itself, and no name is fought over or used again.
//
// Strangers may write there too. So no link is followed, and a file is looked at and
// used through one descriptor.

// maxFiles bounds how many of a folder's entries are looked at.
const maxFiles = 1024

var errReplaced = errors.New("another process has replaced the socket file")

// A File is a socket file in the folder of an address.
type File struct {
	folder, name  string
	device, inode uint64
}

// ID tells f from every other file, one that takes its name too. It is the same in
// each container, wherever that mounts the Dir.
func (f File) ID() string { return fmt.Sprintf("%s:%d:%d", f.name, f.device, f.inode) }

func folderName(a netip.AddrPort) string { return filePrefix + a.String() }

func isFolderName(name string) bool {
	a, err := netip.ParseAddrPort(strings.TrimPrefix(name, filePrefix))
	return err == nil && name == folderName(a)
}

func openFolder(path string) (int, error) {
	return unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// pathOf leads to what fd refers to, and is short enough for a socket's address.
func pathOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// fileIn returns the socket file with that name in the folder that is open as fd.
func fileIn(fd int, folder, name string) (f File, ok bool) {
	var st unix.Stat_t
	if !isOurs(name) || unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return f, false
	}
	return File{folder, name, uint64(st.Dev), st.Ino}, st.Mode&unix.S_IFMT == unix.S_IFSOCK //nolint:unconvert // on MIPS it has 32 bits
}

// Files returns those of a's listeners, dead ones included. Its error is about d.
func (d Dir) Files(a netip.AddrPort) ([]File, error) {
	folder, err := d.path(folderName(a))
	if err != nil {
		return nil, err
	}
	files, err := filesIn(folder)
	if errors.Is(err, fs.ErrNotExist) {
		err = unix.Stat(string(d), new(unix.Stat_t))
	}
	return files, err
}

func filesIn(folder string) (files []File, err error) {
	fd, err := openFolder(folder)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), folder)
	defer dir.Close()
	names, _ := dir.Readdirnames(maxFiles)
	for _, name := range names {
		if f, ok := fileIn(fd, folder, name); ok {
			files = append(files, f)
		}
	}
	return files, nil
}

// Publish makes a File for a listener at a, to which any user can connect. Call
// Remove when done.
func (d Dir) Publish(a netip.AddrPort) (u *Unix, f File, err error) {
	folder, err := d.path(folderName(a))
	if err != nil {
		return nil, f, err
	}
	var st unix.Stat_t
	if err := unix.Stat(filepath.Dir(folder), &st); err != nil {
		return nil, f, err
	}
	for range 3 { // whoever finds the folder empty removes it
		if u, f, err = publishIn(folder, folderMode(st.Mode)); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return u, f, err
}

// folderMode lets in whoever may write to a Dir of that mode. The folder has another
// owner and group, so it relies on the Dir to keep the rest out, where that does.
func folderMode(dir uint32) uint32 {
	if dir&(unix.S_IXOTH|unix.S_IWOTH) != unix.S_IXOTH {
		dir |= 0o777
	}
	return dir &^ unix.S_IFMT
}

// publishIn makes folder if need be.
func publishIn(folder string, mode uint32) (*Unix, File, error) {
	made := unix.Mkdir(folder, mode)
	if made != nil && !errors.Is(made, fs.ErrExist) {
		return nil, File{}, os.NewSyscallError("mkdir", made)
	}
	fd, err := openFolder(folder)
	if err != nil {
		return nil, File{}, os.NewSyscallError("open", err)
	}
	defer unix.Close(fd)
	if made == nil {
		_ = unix.Fchmod(fd, mode) // whatever the umask
	}
	name := newFileName()
	u, err := Listen(pathOf(fd) + "/" + name)
	f, _ := fileIn(fd, folder, name)
	if err == nil {
		if err = f.with(share); err != nil {
			u.Close()
		} else if own, _ := u.TryAccept(); own != nil { // share's
			own.Close()
		}
	}
	if err != nil {
		File{folder: folder, name: name}.Remove()
		return nil, File{}, err
	}
	return u, f, nil
}

// share opens a socket file to every user, once it is known to be this process's.
func share(path string) error {
	u, _, err := Dial(path)
	if err != nil {
		return err
	}
	defer u.Close()
	if _, pid, _ := u.Peer(); int(pid) != os.Getpid() {
		return errReplaced
	}
	return os.NewSyscallError("chmod", unix.Chmod(path, 0o666))
}

// with calls use with a path that can lead only to f. If f has gone, its error wraps
// fs.ErrNotExist.
func (f File) with(use func(path string) error) error {
	fd, err := unix.Open(f.folder+"/"+f.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("open", err)
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || uint64(st.Dev) != f.device || st.Ino != f.inode || st.Mode&unix.S_IFMT != unix.S_IFSOCK { //nolint:unconvert // as above
		return fmt.Errorf("%w: %w", errReplaced, fs.ErrNotExist)
	}
	return use(pathOf(fd))
}

// Exists reports whether f is still in its place.
func (f File) Exists() bool {
	return !errors.Is(f.with(func(string) error { return nil }), fs.ErrNotExist)
}

// Dial is the function Dial for f. It removes a file that nobody holds.
func (f File) Dial() (u *Unix, err error) {
	err = f.with(func(path string) (err error) {
		u, _, err = Dial(path)
		return err
	})
	if errors.Is(err, unix.ECONNREFUSED) {
		f.removeIfDead()
	}
	return u, err
}

// Touch is the function Touch for f.
func (f File) Touch() error { return f.with(Touch) }

// Remove removes f, and its folder with the last file.
func (f File) Remove() {
	if fd, err := openFolder(f.folder); err == nil {
		_ = unix.Unlinkat(fd, f.name, 0)
		_ = unix.Close(fd)
		_ = unix.Rmdir(f.folder)
	}
}

func (f File) removeIfDead() {
	if errors.Is(f.with(connectAsDatagram), unix.ECONNREFUSED) {
		f.Remove()
	}
}

// connectAsDatagram gives EPROTOTYPE while a stream socket holds path, even one that
// has yet to listen, and wakes nobody.
func connectAsDatagram(path string) error {
	fd, err := Idle()
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Connect(fd, &unix.SockaddrUnix{Name: path})
}

package sock

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A Dir is a directory in which processes reach each other through socket files.
type Dir string

const (
	filePrefix, fileSuffix = "l5net-", ".sock"
	fileIDSize             = 8

	// maxDir leaves room for a file's name in the 107 bytes of a socket's path.
	maxDir = 107 - len("/"+filePrefix+fileSuffix) - 2*fileIDSize

	maxSwept = 64
)

func isOurs(name string) bool {
	id, err := hex.DecodeString(strings.TrimSuffix(strings.TrimPrefix(name, filePrefix), fileSuffix))
	return err == nil && len(id) == fileIDSize && name == fileName(id)
}

func fileName(id []byte) string { return filePrefix + hex.EncodeToString(id) + fileSuffix }

func newFileName() string {
	id := make([]byte, fileIDSize)
	_, _ = rand.Read(id) // it cannot fail
	return fileName(id)
}

func (d Dir) path(name string) (string, error) {
	dir, err := filepath.Abs(string(d))
	if err == nil && len(dir) > maxDir {
		err = fmt.Errorf("its path has %d bytes, and a socket's leaves room for %d", len(dir), maxDir)
	}
	return filepath.Join(dir, name), err
}

// Listen makes a socket file for one handshake, to which any user can connect.
// Call Remove when done.
func (d Dir) Listen() (u *Unix, name string, err error) {
	name = newFileName()
	path, err := d.path(name)
	if err != nil {
		return nil, "", err
	}
	if u, err = Listen(path); err == nil {
		if err = os.Chmod(path, 0o666); err != nil {
			u.Close()
		}
	}
	if err != nil {
		d.Remove(name)
		return nil, "", err
	}
	return u, name, nil
}

// Remove removes a file that Listen made.
func (d Dir) Remove(name string) { _ = syscall.Unlink(filepath.Join(string(d), name)) }

// Dial connects to a file that Listen made. name may come from a peer, so it
// cannot lead to any other socket.
func (d Dir) Dial(name string) (*Unix, error) {
	if !isOurs(name) {
		return nil, fmt.Errorf("%q is not the name of one of our sockets", name)
	}
	path, err := d.path(name)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(string(d)); err != nil {
		return nil, errors.Unwrap(err)
	}
	if info, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, errors.New("the peer's socket is not in it, so the two ends have different directories")
	}
	u, _, err := Dial(path)
	return u, err
}

// Sweep removes what processes have left that ended before their Remove. Of a large
// Dir it takes a random part, which is still more than its caller will add.
func (d Dir) Sweep() {
	dir, err := os.OpenFile(string(d), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	names, _ := dir.Readdirnames(0)
	_ = dir.Close()
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, filePrefix) })
	for _, i := range mathrand.Perm(len(names))[:min(len(names), maxSwept)] {
		switch path := filepath.Join(string(d), names[i]); {
		case isFolderName(names[i]):
			files, _ := filesIn(path)
			for _, f := range files {
				f.removeIfDead()
			}
			_ = syscall.Rmdir(path)
		case isOurs(names[i]):
			if u, err := d.Dial(names[i]); err == nil {
				u.Close()
			} else if errors.Is(err, syscall.ECONNREFUSED) {
				d.Remove(names[i])
			}
		}
	}
}

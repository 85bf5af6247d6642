package diagnose

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// maxDir leaves room for a socket's name in the 107 bytes of a Unix address.
const maxDir = 107 - 28

func checkDir(dir string) Check {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	failed := func(problem, fix string) Check {
		return Check{dirVariable, Fail, fmt.Sprintf("%q %s", dir, problem), fix}
	}
	if len(dir) > maxDir {
		return failed(fmt.Sprintf("is %d bytes long, which leaves no room for a socket's name", len(dir)),
			fmt.Sprintf("use a path of at most %d bytes", maxDir))
	}
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return failed("does not exist", "create it, and mount it in each container")
	}
	if err == nil && !info.IsDir() {
		return failed("is not a directory", "name a directory that the containers share")
	}
	// Only a try accounts for read-only mounts and security modules.
	f, err := os.CreateTemp(dir, "doctor")
	if err != nil {
		return failed(fmt.Sprintf("is not writable: %v", errors.Unwrap(err)), "mount it to read and write, and let this user write there (chmod 1777)")
	}
	_ = f.Close()
	_ = os.Remove(f.Name())
	return Check{dirVariable, OK, fmt.Sprintf("%q exists, is writable and is short enough", dir), ""}
}

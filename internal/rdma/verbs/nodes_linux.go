package verbs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	nodeDir     = "/dev/infiniband/"
	managerNode = nodeDir + "rdma_cm"
	verbsClass  = "/sys/class/infiniband_verbs"

	// managerClass exists while rdma_ucm is loaded, even where its node does not.
	managerClass = "/sys/class/misc/rdma_cm"
)

func checkManagerModule() error {
	for _, path := range []string{managerNode, managerClass} {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
	}
	return &lack{"the module rdma_ucm is not loaded", "run modprobe rdma_ucm on the host"}
}

// verbsNode returns the path that sysfs gives for a device's node.
func verbsNode(device string) (string, error) {
	for _, name := range namesIn(verbsClass) {
		if readAttribute(filepath.Join(verbsClass, name, "ibdev")) == device {
			return nodeDir + name, nil
		}
	}
	return "", &lack{device + " has no uverbs device", "run modprobe ib_uverbs on the host"}
}

func checkVerbsNode(device string) error {
	path, err := verbsNode(device)
	if err != nil {
		return err
	}
	return checkNode(path)
}

// checkNode opens the node, since access(2) does not know what a container's
// device rules forbid.
func checkNode(path string) error {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		return unix.Close(fd)
	}
	pass := "pass it into the container (docker run --device " + path + ")"
	if errors.Is(err, fs.ErrNotExist) {
		return &lack{path + " is missing", pass}
	}
	return &lack{fmt.Sprintf("cannot open %s to read and write: %v", path, err), "run chmod a+rw " + path + ", or " + pass}
}

//go:build !linux || !cgo

package verbs

import (
	"runtime"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
)

func (provider) Open() (rdma.Manager, error) { return nil, absent() }

func (provider) OpenUnmanaged() (rdma.Manager, error) { return nil, absent() }

// absent says why this build has no RDMA.
func absent() error {
	if runtime.GOOS != "linux" {
		return reason.ErrUnsupported.With("RDMA needs Linux")
	}
	return reason.ErrNoCgo.With("build with CGO_ENABLED=1 and a C compiler")
}

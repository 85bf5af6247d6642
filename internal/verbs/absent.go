//go:build !linux || !cgo

package verbs

import (
	"runtime"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
)

func (provider) Ports() ([]rdma.Port, error) { return nil, absent() }

func (provider) Open() (rdma.Manager, error) { return nil, absent() }

func absent() error {
	if runtime.GOOS != "linux" {
		return link.ErrUnsupported.With("RDMA needs Linux")
	}
	return link.ErrNoCgo.With("build with CGO_ENABLED=1 and a C compiler")
}

//go:build !linux

package verbs

import (
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
)

func absent() error { return reason.ErrUnsupported.With("RDMA needs Linux") }

func (provider) Ports() ([]rdma.Port, error) { return nil, absent() }

func (provider) Devices() []rdma.Device { return nil }

// Survey checks each thing that RDMA needs of this build and this host.
func Survey() []Finding {
	return []Finding{{Need: "build", Text: "RDMA needs Linux", Cure: "run on Linux"}}
}

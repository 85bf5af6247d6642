//go:build !linux || !cgo

package verbs

import "github.com/l5net/l5/internal/rdma"

func (provider) Open() (rdma.Manager, error) { return nil, absent() }

func (provider) OpenUnmanaged() (rdma.Manager, error) { return nil, absent() }

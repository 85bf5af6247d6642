//go:build race

package racesync

import (
	"runtime"
	"unsafe"
)

var order uint64

// BeforeSend orders what the caller has done before each later AfterReceive.
func BeforeSend() { runtime.RaceReleaseMerge(unsafe.Pointer(&order)) }

// AfterReceive orders the caller after each earlier BeforeSend.
func AfterReceive() { runtime.RaceAcquire(unsafe.Pointer(&order)) }

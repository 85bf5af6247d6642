//go:build !linux

package peering

// No peering exists here, so these only let other packages build.

// A Set is always empty.
type Set struct{}

// SetAlone does nothing.
func (*Set) SetAlone(bool) {}

// A Slot is never made.
type Slot struct{}

// An Origin is never used.
type Origin struct{}

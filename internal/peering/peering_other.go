//go:build !linux

package peering

// No peering exists here, so these only let other packages build.
type (
	Set    struct{} // Set is empty.
	Slot   struct{} // Slot is empty.
	Origin struct{} // Origin is empty.
)

// SetAlone does nothing.
func (*Set) SetAlone(bool) {}

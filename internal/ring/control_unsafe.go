package ring

import "unsafe"

// ControlAt views the start of mem, which is 8-byte aligned, as a Control.
func ControlAt(mem []byte) *Control {
	return (*Control)(unsafe.Pointer(unsafe.SliceData(mem[:unsafe.Sizeof(Control{})])))
}

package peering

import "unsafe"

func headerOf(table []byte) *header {
	return (*header)(unsafe.Pointer(unsafe.SliceData(table[:unsafe.Sizeof(header{})])))
}

func recordOf(table []byte, index int) *record {
	return (*record)(unsafe.Pointer(unsafe.SliceData(table[headerSize+index*recordSize:][:unsafe.Sizeof(record{})])))
}

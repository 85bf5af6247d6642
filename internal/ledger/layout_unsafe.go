package ledger

import "unsafe"

// recordsIn views mem, which is 8-byte aligned, as records.
func recordsIn(mem []byte) []record {
	return unsafe.Slice((*record)(unsafe.Pointer(unsafe.SliceData(mem))), len(mem)/recordSize)
}

func bytesOf(records []record) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(records))), len(records)*recordSize)
}

func headerIn(first *record) *header { return (*header)(unsafe.Pointer(first)) }

//go:build rdmadevice

package rdmatest

import (
	"encoding/binary"
	"hash/crc32"
)

// pattern returns bytes in which no word repeats, so that a lost, repeated or
// misplaced message changes their checksum. A shorter pattern is a prefix.
func pattern(size int) []byte {
	data := make([]byte, 0, size+8)
	for word := uint64(1); len(data) < size; word++ {
		data = binary.LittleEndian.AppendUint64(data, word*0x9e3779b97f4a7c15)
	}
	return data[:size]
}

// intact is the outcome of moving size bytes of the pattern, and then reaching end.
func intact(size int, end ending) Outcome {
	return Outcome{size, crc32.ChecksumIEEE(pattern(size)), end}
}

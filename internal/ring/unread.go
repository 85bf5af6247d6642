package ring

import (
	"cmp"
	"encoding/binary"
	"io"
)

// Where a Control has these.
const tailAt, headAt, cutAt = 0, line, 2*line + 16

// Unread returns how many bytes wait in the ring whose Control is at that offset in a file.
// It is for a third process, and reads nothing but indices.
func Unread(file io.ReaderAt, control int64) (n uint64, err error) {
	load := func(at int64) uint64 {
		var word [8]byte
		_, failure := file.ReadAt(word[:], control+at)
		err = cmp.Or(err, failure)
		return binary.NativeEndian.Uint64(word[:])
	}
	// Both may move a long way between two loads, but tail is never behind the earlier head,
	// nor far ahead of the later.
	earlier, tail, cut, head := load(headAt), load(tailAt), load(cutAt), load(headAt)
	switch {
	case err != nil:
		return 0, err
	case tail < earlier || head < earlier || tail-min(head, tail) > maxUnread:
		return 0, ErrIndex
	case cut != 0:
		tail = min(tail, cut)
	}
	return tail - min(head, tail), nil
}

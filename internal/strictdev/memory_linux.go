package strictdev

import (
	"bytes"
	"fmt"

	"github.com/l5net/l5/internal/rdma"
)

// poison fills memory that its owner must not touch. A write shows in it, and a
// read gets nonsense.
var poison = bytes.Repeat([]byte{0xdb}, 4096)

func taint(b []byte) {
	for len(b) > 0 {
		b = b[copy(b, poison):]
	}
}

func tainted(b []byte) bool { return bytes.Count(b, poison[:1]) == len(b) }

// keptGraves is how many destroyed queues' memory is watched for late writes.
const keptGraves = 8

func (f *Fabric) bury(memory []byte) {
	taint(memory)
	f.graves.push(memory)
	f.exhume(keptGraves)
}

func (f *Fabric) exhume(keep int) {
	for f.graves.size > keep {
		if !tainted(f.graves.pop()) {
			_ = f.violate(UseAfterDestroy, "a queue's memory was written to")
		}
	}
}

func (q *queue) bytes(w rdma.Work) []byte { return q.memory[w.Offset:][:w.Length] }

func span(w rdma.Work) string { return fmt.Sprintf("%d bytes at %d", w.Length, w.Offset) }

// checkRange requires w to lie in the region, clear of what the device may write.
func (q *queue) checkRange(w rdma.Work) error {
	if uint64(w.Offset)+uint64(w.Length) > uint64(len(q.memory)) {
		return q.f.violate(OutsideRegion, span(w))
	}
	for n := range q.receives.size {
		if r := q.receives.at(n); w.Offset < r.Offset+r.Length && r.Offset < w.Offset+w.Length {
			return q.f.violate(PostedTwice, span(w))
		}
	}
	return nil
}

func (q *queue) checkUntouched(receive rdma.Work) {
	if !tainted(q.bytes(receive)) {
		_ = q.f.violate(ReceiveChanged, span(receive))
	}
}

func (q *queue) checkUnchanged(s *send) {
	if s.Flags&(rdma.SendInline|rdma.SendFence) == 0 && !bytes.Equal(s.copy, q.bytes(s.Work)) {
		_ = q.f.violate(SendChanged, span(s.Work))
	}
}

// buffers recycles the copies that are made of sends.
type buffers struct{ spare [][]byte }

func (b *buffers) clone(data []byte) []byte {
	var buffer []byte
	if n := len(b.spare) - 1; n >= 0 {
		buffer, b.spare = b.spare[n], b.spare[:n]
	}
	return append(buffer[:0], data...)
}

func (b *buffers) recycle(buffer []byte) { b.spare = append(b.spare, buffer) }

package budget

import "os"

// Limit returns the units that there are, in use or not.
func (b *Budget) Limit() int64 { return b.limit() }

// LockedConnections returns how many RDMA connections fit in so many bytes of
// Locked. A test in package rdmaconn holds it to what connections really take.
func LockedConnections(left int64) int64 {
	const slots, cells, queues, share = 24, 1 << 10, 16 << 10, 8
	page := int64(os.Getpagesize())
	var count int64
	for slot := int64(16 << 10); ; slot /= 2 {
		cost := (slots*slot+cells+page-1)/page*page + queues
		if slot == 4<<10 {
			return count + left/cost
		}
		// A size is used while it takes no more than its share of what is left.
		if left >= share*cost {
			n := left/cost - share + 1
			count, left = count+n, left-n*cost
		}
	}
}

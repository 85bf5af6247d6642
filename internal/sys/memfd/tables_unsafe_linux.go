package memfd

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// tableSpan is how much of a mapping one page table covers. Where entries have
// four bytes a table covers twice that, and DropTables may do nothing.
var tableSpan = os.Getpagesize() * (os.Getpagesize() / 8)

// unmovable is set once the kernel has refused to move page tables.
var unmovable atomic.Bool

// TableStart returns the offset in mem at which the first page table starts
// that does not hold mem's first page. It may lie past the end.
func TableStart(mem []byte) int {
	return tableSpan - int(uintptr(unsafe.Pointer(unsafe.SliceData(mem)))%uintptr(tableSpan))
}

// DropTables frees this process's page tables that lie wholly in mem, from
// TableStart on. Free leaves them behind. No byte changes, so mem may be in use
// meanwhile. Failure, as before Linux 5.13, only wastes memory.
//
// It moves the tables to a spare range, and unmaps that. MADV_DONTNEED frees
// them only from Linux 6.14 on, and mapping the range again leaves a hole if it
// fails.
func DropTables(mem []byte) {
	mem = mem[min(TableStart(mem), len(mem)):]
	size := len(mem) / tableSpan * tableSpan
	if size == 0 || unmovable.Load() {
		return
	}
	spare, err := unix.Mmap(-1, 0, size+tableSpan, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return
	}
	from, to := unsafe.Pointer(&mem[0]), unsafe.Pointer(&spare[TableStart(spare)])
	const flags = unix.MREMAP_MAYMOVE | unix.MREMAP_FIXED | unix.MREMAP_DONTUNMAP
	if _, err := unix.MremapPtr(from, uintptr(size), to, uintptr(size), flags); err != nil {
		// The kernel may have unmapped part of spare first, and another thread
		// may have that part by now. So spare is left alone, this once.
		unmovable.Store(true)
		return
	}
	_ = unix.Munmap(spare)
}

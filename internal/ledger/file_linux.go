package ledger

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/memfd"
)

const (
	// chunkSize is how much is mapped at a time. No record ever moves.
	chunkSize    = 256 << 10
	chunkRecords = chunkSize / recordSize

	// The file is made only if spareDescriptors of the last lastDescriptors are free.
	spareDescriptors, lastDescriptors = 16, 64
)

var (
	errFull           = errors.New("the ledger is full")
	errFewDescriptors = errors.New("the process is short of descriptors")
)

// A file is the ledger's memory.
type file struct {
	fd     int
	size   int
	chunks [][]byte
	backed int // how much of it may be touched
}

// createFile returns a file whose first page is there.
func createFile() (*file, error) {
	if !descriptorsToSpare() {
		return nil, errFewDescriptors
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil { // it counts holes too
		return nil, err
	}
	size := int(min(limit.Cur, maxRecords*recordSize)) &^ (os.Getpagesize() - 1)
	if size == 0 {
		return nil, errFull
	}
	fd, err := memfd.CreateNamed(Name, int64(size))
	if err != nil {
		return nil, err
	}
	f := &file{fd: fd, size: size}
	if err := f.provide(0); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// descriptorsToSpare reports whether the process is well short of RLIMIT_NOFILE. The kernel gives out
// the highest numbers last. Polling finds the free ones without taking any, as a trial dup would.
func descriptorsToSpare() bool {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return false
	}
	end := int32(min(limit.Cur, math.MaxInt32))
	last := make([]unix.PollFd, min(end, lastDescriptors))
	for i := range last {
		last[i].Fd = end - 1 - int32(i)
	}
	_, _ = unix.Poll(last, 0) // a signal cannot interrupt one that finds any
	free := 0
	for _, p := range last {
		if p.Revents&unix.POLLNVAL != 0 {
			free++
		}
	}
	return free >= spareDescriptors
}

// provide lets a record be touched. Those before it can be.
func (f *file) provide(index uint32) error {
	switch at := int(index) * recordSize; {
	case at < f.backed:
		return nil
	case at >= f.size:
		return errFull
	case at == len(f.chunks)*chunkSize:
		chunk, err := memfd.Reserve(f.fd, int64(at), min(chunkSize, f.size-at))
		if err != nil {
			return err
		}
		f.chunks = append(f.chunks, chunk)
	}
	page := f.chunks[f.backed/chunkSize][f.backed%chunkSize:][:os.Getpagesize()]
	if err := memfd.Allow(page); err != nil {
		return err
	}
	if err := memfd.Back(page); err != nil {
		return err
	}
	f.backed += len(page)
	return nil
}

func (f *file) record(index uint32) *record {
	return &recordsIn(f.chunks[index/chunkRecords])[index%chunkRecords]
}

func (f *file) close() {
	for _, chunk := range f.chunks {
		memfd.Unmap(chunk)
	}
	_ = unix.Close(f.fd)
}

package ss

import (
	"errors"
	"io"
)

// userAllowance is how much of one user's ledgers is read: as much as one can hold. So a
// user whose processes fake many can neither stall a report, nor crowd others out of it.
const userAllowance = 256 << 20

var errAllowance = errors.New("its user has too many entries in all, and the rest are left out: ask for it by -pid")

// An allowedReader reads a ledger up to an offset.
type allowedReader struct {
	io.ReaderAt
	limit, reached int64
}

func (r *allowedReader) ReadAt(p []byte, at int64) (int, error) {
	end := at + int64(len(p))
	if end > r.limit {
		return 0, errAllowance
	}
	r.reached = max(r.reached, end)
	return r.ReaderAt.ReadAt(p, at)
}

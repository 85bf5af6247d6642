package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
)

// batchRecords is how many are read at a time.
const batchRecords = 256

var (
	// ErrCorrupt is wrapped by the error for a file that no release can have written.
	ErrCorrupt = errors.New("the ledger is corrupt")

	// ErrVersion is wrapped by the error for a file of another release.
	ErrVersion = errors.New("the ledger has an unknown version")

	errBlank = errors.New("the ledger is blank: it is only now being made, or is corrupt")
)

// Contents is what a ledger held.
type Contents struct {
	Items    []Item
	Unlisted uint32 // connections and listeners that found no room
	Corrupt  int    // records that are left out since they make no sense
}

// An Item is a copy of an entry. A listener has only Local and Off.
type Item struct {
	Connection
	Listens, Off bool

	Read, Written, Held uint64 // see Entry.StreamGauges
	Unread, Unacked     uint64 // see Entry.LinkGauges

	index      int
	generation uint64
}

// Read copies another process's ledger, of which it trusts nothing. It leaves out
// entries that come or go meanwhile. With an error, it returns what it had by then.
func Read(file io.ReaderAt) (c Contents, err error) {
	h, err := readHeader(file)
	if err != nil {
		return c, err
	}
	c.Unlisted = h.unlisted
	size := min(int(h.records), batchRecords)
	before, copies, after := make([]record, size), make([]record, size), make([]record, size)
	for first := 1; first < int(h.records); first += size {
		n := min(size, int(h.records)-first)
		for _, pass := range [...][]record{before, copies, after} {
			if err := readRecords(file, first, pass[:n]); err != nil {
				return c, err
			}
		}
		for i := range n {
			r := &copies[i]
			if r.generation == 0 || r.generation != before[i].generation || r.generation != after[i].generation {
				continue
			}
			if !r.valid() {
				c.Corrupt++
				continue
			}
			item := r.item(first + i)
			item.Off = item.Listens && r.off|h.off != 0
			c.Items = append(c.Items, item)
		}
	}
	return c, nil
}

// Current reports whether the entry is still open. If so, what was found at its Path since Read was its own.
func (i *Item) Current(file io.ReaderAt) bool {
	var generation [8]byte
	_, err := file.ReadAt(generation[:], int64(i.index)*recordSize)
	return err == nil && binary.NativeEndian.Uint64(generation[:]) == i.generation
}

func readHeader(file io.ReaderAt) (*header, error) {
	first := make([]record, 1)
	if err := readRecords(file, 0, first); err != nil {
		return nil, err
	}
	switch h := headerIn(&first[0]); {
	case h.version == 0:
		return nil, errBlank
	case string(h.magic[:]) != magic:
		return nil, fmt.Errorf("%w: it has no header", ErrCorrupt)
	case h.version != version:
		return nil, fmt.Errorf("%w: %d, not %d", ErrVersion, h.version, version)
	case h.records == 0 || h.records > maxRecords:
		return nil, fmt.Errorf("%w: it claims %d records", ErrCorrupt, h.records)
	default:
		return h, nil
	}
}

func readRecords(file io.ReaderAt, first int, into []record) error {
	_, err := file.ReadAt(bytesOf(into), int64(first)*recordSize)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: it is cut short", ErrCorrupt)
	}
	return err
}

func (r *record) valid() bool {
	if r.kind == listener {
		return r.local.port != 0
	}
	return r.kind == connection && r.source <= Gauges && r.fd >= 0 && r.slot|r.devicePort <= math.MaxInt32 &&
		r.read|r.written <= math.MaxInt64 && r.held|r.unread|r.unacked <= math.MaxInt32
}

func (r *record) item(index int) Item {
	i := Item{Listens: r.kind == listener, index: index, generation: r.generation}
	if i.Local = r.local.unpack(); i.Listens {
		return i
	}
	device, _, _ := strings.Cut(string(r.device[:]), "\x00")
	i.Remote, i.Transport = r.remote.unpack(), r.transport
	i.Path = Path{Source: r.source, FD: int(r.fd), Slot: int(r.slot), End: r.end, Device: device, DevicePort: int(r.devicePort)}
	i.Read, i.Written, i.Held, i.Unread, i.Unacked = r.read, r.written, r.held, r.unread, r.unacked
	return i
}

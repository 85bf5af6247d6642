package bench

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"sync"
)

// YCSB's workload C: reads of whole rows, with keys drawn from a scrambled
// Zipfian distribution.
const (
	fields    = 10
	fieldSize = 100
	rowSize   = fields * fieldSize
	skew      = 0.99
)

// rowCount is a variable only so that tests need no gigabyte.
var rowCount uint64 = 1_000_000

var rowNoise = sync.OnceValue(func() Payload { return NewPayload(rowSize) })

// fillRow writes the row with key, which either end can work out.
func fillRow(row []byte, key uint64) {
	copy(row, rowNoise().Message(key))
	for field := range uint64(fields) {
		binary.LittleEndian.PutUint64(row[field*fieldSize:], key*fields+field)
	}
}

// rows is built at first need, and then kept.
var rows = sync.OnceValue(func() []byte {
	table := make([]byte, rowCount*rowSize)
	for key := range rowCount {
		fillRow(table[key*rowSize:][:rowSize], key)
	}
	return table
})

func serveYCSB(ln net.Listener, s Spec) error {
	table := rows()
	return perConn(func(c net.Conn, _ Spec) error {
		request := make([]byte, 8)
		for {
			if _, err := io.ReadFull(c, request); err != nil {
				return err
			}
			key := binary.LittleEndian.Uint64(request)
			if key >= rowCount {
				return errWrongBytes
			}
			if _, err := c.Write(table[key*rowSize:][:rowSize]); err != nil {
				return err
			}
		}
	})(ln, s)
}

// keys are drawn ahead of the runs, since a draw takes longer than a read.
var keys = sync.OnceValue(func() []uint32 {
	// The method is from Gray et al., "Quickly Generating Billion-Record
	// Synthetic Databases".
	n, zeta := float64(rowCount), 0.0
	for i := 1.0; i <= n; i++ {
		zeta += math.Pow(i, -skew)
	}
	firstTwo := 1 + math.Pow(2, -skew)
	eta := (1 - math.Pow(2/n, 1-skew)) / (1 - firstTwo/zeta)
	random := rand.New(rand.NewPCG(1, 2))
	drawn := make([]uint32, 2*rowCount)
	for i := range drawn {
		u := random.Float64()
		rank := uint64(n * math.Pow(eta*u-eta+1, 1/(1-skew)))
		if u*zeta < firstTwo {
			rank = min(uint64(u*zeta), 1)
		}
		const prime = 2654435761 // spreads the popular rows over the table
		drawn[i] = uint32(rank * prime % rowCount)
	}
	return drawn
})

type rowReader struct {
	net.Conn
	keys          []uint32
	offset        uint64 // in keys
	request       []byte
	row, expected []byte
}

func openYCSB(dial func() (net.Conn, error), _ Spec) (Client, error) {
	r := &rowReader{
		keys: keys(), offset: uint64(rand.Uint32()),
		request: make([]byte, 8), row: make([]byte, rowSize), expected: make([]byte, rowSize),
	}
	var err error
	r.Conn, err = dial()
	return r, err
}

func (r *rowReader) Do(i uint64) error {
	key := uint64(r.keys[(r.offset+i)%uint64(len(r.keys))])
	binary.LittleEndian.PutUint64(r.request, key)
	if _, err := r.Write(r.request); err != nil {
		return err
	}
	fillRow(r.expected, key)
	if _, err := io.ReadFull(r.Conn, r.row); err != nil {
		return err
	}
	if !bytes.Equal(r.row, r.expected) {
		return errWrongBytes
	}
	return nil
}

func (*rowReader) Finish() error { return nil }

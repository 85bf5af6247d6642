package soak

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
)

const (
	// period is prime, so bytes left from an earlier lap of a ring do not match.
	period = 1_000_003

	maxPiece = 1 << 18
)

var noise = func() []byte {
	p := make([]byte, period, period+maxPiece)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return append(p, p[:maxPiece]...)
}()

var errWrong = errors.New("wrong bytes")

// A pattern is an endless stream of known bytes, and a place in it.
type pattern struct{ start, done int64 }

func (p *pattern) next(size int) []byte { return noise[(p.start+p.done)%period:][:size] }

// piece returns a size of any magnitude that stays within total.
func (p *pattern) piece(total int64) int {
	return int(min(total-p.done, 1+rand.Int64N(maxPiece>>rand.IntN(16))))
}

// send writes until total bytes are done.
func (p *pattern) send(w io.Writer, total int64) error {
	for p.done < total {
		n, err := w.Write(p.next(p.piece(total)))
		if p.done += int64(n); err != nil {
			return err
		}
	}
	return nil
}

// receive reads and compares until total bytes are done.
func (p *pattern) receive(r io.Reader, total int64) error {
	buf := make([]byte, min(max(total-p.done, 0), maxPiece))
	for p.done < total {
		n, err := r.Read(buf[:p.piece(total)])
		if !bytes.Equal(buf[:n], p.next(n)) {
			return fmt.Errorf("%w among the %d from %d on", errWrong, n, p.done)
		}
		if p.done += int64(n); err != nil {
			return err
		}
	}
	return nil
}

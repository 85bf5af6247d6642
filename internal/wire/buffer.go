package wire

import (
	"encoding/binary"
	"math"
	"strings"
)

// A BufferSize is what an application has set one of its buffers to, in KiB. It is
// 0 if none is set.
type BufferSize uint16

// BufferSizeOf rounds bytes up.
func BufferSizeOf(bytes int) BufferSize { return BufferSize(min((bytes+1023)>>10, math.MaxUint16)) }

// Bytes returns s in bytes.
func (s BufferSize) Bytes() int { return int(s) << 10 }

// On the Unix transport, a reader tells the writer its buffer's size with a notice
// on the TCP connection.
const (
	noticeMagic = "\xf5b"

	// NoticeSize is the size of a notice.
	NoticeSize = len(noticeMagic) + 2

	// MaxNotices is how many one end may send. With a hello and the end mark they
	// fit TCP's first congestion window, so the mark never waits behind them.
	MaxNotices = 8

	// NoticesSince is the first version that has them.
	NoticesSince = 2
)

// AppendNotice appends a notice of s to b.
func (s BufferSize) AppendNotice(b []byte) []byte {
	return binary.BigEndian.AppendUint16(append(b, noticeMagic...), uint16(s))
}

// CutNotices returns the size in the last of the notices that sent starts with, and
// what follows them.
func CutNotices(sent string) (last BufferSize, rest string) {
	for i := 0; i < MaxNotices && len(sent) >= NoticeSize && strings.HasPrefix(sent, noticeMagic); i++ {
		last, sent = BufferSize(sent[2])<<8|BufferSize(sent[3]), sent[NoticeSize:]
	}
	return last, sent
}

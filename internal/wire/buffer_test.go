package wire

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBufferSizeOf(t *testing.T) {
	for bytes, want := range map[int]BufferSize{0: 0, 1: 1, 1024: 1, 1025: 2, 1 << 30: math.MaxUint16} {
		assert.Equal(t, want, BufferSizeOf(bytes), "%d bytes", bytes)
	}
}

func TestCutNotices(t *testing.T) {
	const notice = "\xf5b\x01\x02"
	assert.Equal(t, notice, string(BufferSize(0x102).AppendNotice(nil)))
	for sent, want := range map[string]struct {
		last BufferSize
		rest string
	}{
		"":                                   {0, ""},
		"\x02":                               {0, "\x02"},
		notice[:3]:                           {0, notice[:3]},
		"x" + notice:                         {0, "x" + notice},
		notice + "\x02":                      {0x102, "\x02"},
		notice + "\xf5b\x00\x07":             {7, ""},
		strings.Repeat(notice, MaxNotices+1): {0x102, notice},
	} {
		last, rest := CutNotices(sent)
		assert.Equal(t, want.last, last, "%x", sent)
		assert.Equal(t, want.rest, rest, "%x", sent)
	}
}

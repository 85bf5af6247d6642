package ledger

import (
	"bytes"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// An l5 of another release or word size depends on these numbers. Change version with them.
func TestLayout(t *testing.T) {
	layout := func(of reflect.Type) string {
		var fields []string
		for field := range of.Fields() {
			if field.Name != "_" {
				fields = append(fields, fmt.Sprint(field.Name, " ", field.Offset))
			}
		}
		require.EqualValues(t, recordSize, of.Size())
		return strings.Join(fields, ", ")
	}
	require.Equal(t, "magic 0, version 8, off 12, records 16, unlisted 20", layout(reflect.TypeFor[header]()))
	require.Equal(t, "generation 0, kind 8, transport 9, source 10, end 11, fd 12, slot 16, devicePort 20, local 24, remote 42, off 60, "+
		"read 64, held 72, unread 80, written 128, unacked 136, device 192", layout(reflect.TypeFor[record]()))
}

func sample() []record {
	at := pack(netip.MustParseAddrPort("127.0.0.1:80"))
	records := []record{{}, {generation: 1, kind: listener, local: at}, {}, {generation: 2, kind: connection, local: at, remote: at, source: Rings}}
	h := headerIn(&records[0])
	copy(h.magic[:], magic)
	h.version, h.records = version, uint32(len(records))
	return records
}

// A changingFile calls change before each read.
type changingFile struct {
	records []record
	change  func()
}

func (f changingFile) ReadAt(p []byte, at int64) (int, error) {
	f.change()
	return bytes.NewReader(bytesOf(f.records)).ReadAt(p, at)
}

func TestAnEntryThatChangesUnderTheReaderIsLeftOut(t *testing.T) {
	for changesAt, want := range map[int]int{2: 2, 3: 1, 4: 1, 5: 2} {
		records, reads := sample(), 0
		c, err := Read(changingFile{records, func() {
			if reads++; reads == changesAt {
				records[3].generation++
			}
		}})
		require.NoError(t, err)
		require.Len(t, c.Items, want, changesAt)
		require.Zero(t, c.Corrupt)
	}
}

func FuzzRead(f *testing.F) {
	whole := bytesOf(sample())
	for _, size := range []int{0, recordSize - 1, recordSize, len(whole) - 1, len(whole)} {
		f.Add(whole[:size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file := bytes.NewReader(data)
		c, _ := Read(file)
		require.LessOrEqual(t, len(c.Items)+c.Corrupt, len(data)/recordSize)
		for _, item := range c.Items {
			require.True(t, item.Current(file))
			require.GreaterOrEqual(t, min(item.FD, item.Slot, item.DevicePort), 0)
			require.True(t, !item.Listens || item.Local.IsValid())
		}
	})
}

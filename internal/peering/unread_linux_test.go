package peering

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/wire"
)

func TestUnreadStaysInTheTable(t *testing.T) {
	controls, _ := reflect.TypeFor[record]().FieldByName("controls")
	require.EqualValues(t, controlsAt, controls.Offset)

	file, size := bytes.NewReader(make([]byte, 2*tableStep)), fileSize(wire.Segment{RingSize: RingSize, Slots: 2})
	for path, want := range map[ledger.Path]error{{Slot: 1, End: 1}: nil, {Slot: 2}: ErrNoSlot, {Slot: -1}: ErrNoSlot, {End: 2}: ErrNoSlot} {
		_, _, err := Unread(file, size, path)
		require.ErrorIs(t, err, want, path)
	}
}

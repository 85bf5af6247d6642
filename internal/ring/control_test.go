package ring

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
)

// Peers of other releases and word sizes depend on these numbers.
func TestControlLayout(t *testing.T) {
	type place struct{ offset, size uintptr }
	control, got := reflect.TypeFor[Control](), map[string]place{}
	for field := range control.Fields() {
		if field.Name != "_" {
			got[field.Name] = place{field.Offset, field.Type.Size()}
		}
	}
	require.Equal(t, map[string]place{
		"tail": {0, 8}, "base": {8, 8}, "head": {128, 8},
		"end": {256, 4}, "dataWanted": {260, 4}, "roomWanted": {264, 4}, "stale": {268, 4},
	}, got)
	require.EqualValues(t, 384, control.Size())
	require.Equal(t, 384, ControlSize)
	require.Equal(t, []End{1, 2, 4}, []End{Finished, Closed, Aborted})
	require.Equal(t, 65536, Slack)
}

func TestControlAtRefusesShortMemory(t *testing.T) {
	require.Panics(t, func() { ControlAt(make([]byte, ControlSize-1)) })
}

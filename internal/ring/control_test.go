package ring

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Peers of other releases and word sizes depend on these numbers.
func TestControlLayout(t *testing.T) {
	control, got := reflect.TypeFor[Control](), new(strings.Builder)
	for field := range control.Fields() {
		if field.Name != "_" {
			fmt.Fprintf(got, "%s at %d, %d bytes\n", field.Name, field.Offset, field.Type.Size())
		}
	}
	fmt.Fprintf(got, "size %d\n", control.Size())
	fmt.Fprintf(got, "end bits: finished %d, closed %d, aborted %d\n", Finished, Closed, Aborted)
	fmt.Fprintf(got, "a chunk of 8192 bytes at 65536 is %#x\n", ChunkAt(65536, 8192))

	want, err := os.ReadFile("testdata/v2/control.txt")
	require.NoError(t, err)
	require.Equal(t, strings.ReplaceAll(string(want), "\r", ""), got.String())
	require.EqualValues(t, ControlSize, control.Size())
}

func TestControlAtRefusesShortMemory(t *testing.T) {
	require.Panics(t, func() { ControlAt(make([]byte, ControlSize-1)) })
}

package gocmd

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestATakerIsKnownByWholePathElements(t *testing.T) {
	for path, want := range map[string]bool{"a.example/gnet": true, "a.example/gnet/v2": true, "a.example/gnets": false} {
		assert.Equal(t, want, taker{path: "a.example/gnet"}.isIn(map[string]bool{path: true}), path)
	}
}

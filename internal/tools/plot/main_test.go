package main

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDraw(t *testing.T) {
	svg, err := draw(strings.NewReader("workload,transport,size,connections,ratio_to_tcp\nping,tcp,64,1,1.00\nping,shm,64,1,10.00\npaced-10k,shm,64,1,1.00\n"))
	require.NoError(t, err)
	require.NoError(t, xml.Unmarshal([]byte(svg), new(struct{})))
	require.Contains(t, svg, "ping, 64 B, 1 conn.")
	require.NotContains(t, svg, "paced")
	require.Contains(t, svg, `<circle cx="590.0" cy="50"`, "10× lies two thirds along the axis")

	_, err = draw(strings.NewReader("a,b\n1,2\n"))
	require.Error(t, err)
}

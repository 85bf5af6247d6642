package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyARunOnSharedMemoryPasses(t *testing.T) {
	most := strings.Repeat("shm\n", 99)
	assert.NoError(t, reportDials(io.Discard, most+"tcp: a reason\n"))
	assert.ErrorContains(t, reportDials(io.Discard, most+"tcp: a reason\ntcp: another\n"), "under 99%")
	assert.ErrorContains(t, reportDials(io.Discard, most+"outside: a name server\n"), "beyond loopback")
	assert.ErrorContains(t, reportDials(io.Discard, ""), "no dial")
}

func TestEachSkipHasAReasonAndMatchesOneName(t *testing.T) {
	_, err := parseSkips("TestA\n")
	assert.ErrorContains(t, err, "no reason")
	skips, err := parseSkips("# comment\n\nTestA: why\nTestB/h1: why not\n")
	require.NoError(t, err)
	assert.Equal(t, "^TestA$|^TestB$/^h1$", skipPattern(skips))
}

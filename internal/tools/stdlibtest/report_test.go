package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyARunOnSharedMemoryPasses(t *testing.T) {
	report := func(shm, tcp int) error {
		const event = `{"Action":"output","Output":"msg=\"l5net: connection\" op=%s local=a transport=%s\n"}`
		events := strings.Repeat(fmt.Sprintf(event, "dial", "shm")+fmt.Sprintf(event, "accept", "shm"), shm) +
			strings.Repeat(fmt.Sprintf(event, "dial", "tcp reason=why"), tcp)
		dials, err := reportTests(io.Discard, strings.NewReader(events))
		require.NoError(t, err)
		return reportDials(io.Discard, dials)
	}
	assert.NoError(t, report(99, 1))
	assert.ErrorContains(t, report(99, 2), "under 99%")
	assert.ErrorContains(t, report(0, 0), "no dial")
}

func TestEachSkipHasAReasonAndMatchesOneName(t *testing.T) {
	_, err := parseSkips("TestA\n")
	assert.ErrorContains(t, err, "no reason")
	skips, err := parseSkips("# comment\n\nTestA: why\nTestB/h1: why not\nTestC*: why ever\n")
	require.NoError(t, err)
	assert.Equal(t, "^TestA$|^TestB$/^h1$|^TestC.*$", skipPattern(skips))
}

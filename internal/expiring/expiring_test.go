package expiring

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnEntryLastsItsLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		brief, lasting := &Map[string, int]{Lifetime: time.Second}, new(Map[string, int])
		began := time.Now()
		brief.Put("peer", 7)
		lasting.Put("peer", 7)

		time.Sleep(time.Second - time.Nanosecond)
		value, at := brief.Get("peer")
		require.Equal(t, 7, value)
		require.Equal(t, began, at)

		time.Sleep(time.Nanosecond)
		value, _ = brief.Get("peer")
		require.Zero(t, value)
		value, _ = lasting.Get("peer")
		require.Equal(t, 7, value)

		brief.Put("another", 8)
		require.Len(t, brief.entries, 1, "a Put drops what has expired")
	})
}

func TestTheZeroValueRemovesAnEntry(t *testing.T) {
	var m Map[string, bool]
	m.Put("peer", true)
	m.Put("peer", false)
	require.Empty(t, m.entries)
}

func TestAFullMapKeepsTheNewestEntry(t *testing.T) {
	var m Map[int, bool]
	for key := range MaxEntries + 100 {
		m.Put(key, true)
		kept, _ := m.Get(key)
		require.True(t, kept)
	}
	require.Len(t, m.entries, MaxEntries)
}

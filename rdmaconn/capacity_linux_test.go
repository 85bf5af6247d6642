package rdmaconn

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/budget"
)

func TestLockedConnectionsCountsWhatReserveAllows(t *testing.T) {
	for limit := int64(0); limit < 64<<20; limit += 4<<10 + limit/16 {
		taken := budget.Locked.Left() - limit
		budget.Locked.Add(taken)
		var count int64
		for s, err := reserve(); err == nil; s, err = reserve() {
			count, taken = count+1, taken+s.cost()
		}
		budget.Locked.Add(-taken)
		require.Equal(t, count, budget.LockedConnections(limit), "in %d bytes", limit)
	}
}

package negotiate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSpinSetting(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"": 0, "on": 0, "1": 0, "off": -1, "0": -1, "0s": -1, "False": -1,
		"2ms": 2 * time.Millisecond, `"50 US"`: 50 * time.Microsecond,
	} {
		t.Setenv("L5NET_SPIN", value)
		c, err := Config{}.withDefaults()
		require.NoError(t, err, value)
		require.Equal(t, want, c.Spin, value)
	}

	t.Setenv("L5NET_SPIN", "50")
	_, err := Config{}.withDefaults()
	require.ErrorContains(t, err, `L5NET_SPIN="50": it is not a duration; allowed: a duration such as`)
	c, err := Config{Spin: time.Second}.withDefaults()
	require.NoError(t, err)
	require.Equal(t, time.Second, c.Spin)
}

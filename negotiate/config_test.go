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

func TestSizeSetting(t *testing.T) {
	const name = "L5NET_BUFFER_BUDGET"
	for value, want := range map[string]int64{
		"": 0, "on": 0, "64MiB": 64 << 20, "64Mi": 64 << 20, "64m": 64 << 20, `"64 MB"`: 64 << 20, "1.5GiB": 3 << 29,
		"2048k": 2 << 20, "1T": 1 << 40, "1048576": 1 << 20, "1048576B": 1 << 20,
	} {
		t.Setenv(name, value)
		got, err := envBytes(name)
		require.NoError(t, err, value)
		require.Equal(t, want, got, value)
	}
	for _, value := range []string{"64", "0", "off", "-1GiB", "MiB", "64XB", "10%", "NaN", "Inf", "9e99"} {
		t.Setenv(name, value)
		_, err := Plan(Config{})
		require.ErrorContains(t, err, name+`="`+value+`": it is not a size of 1 MiB or more; allowed: a size such as`)
	}
}

package negotiate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzSettings checks that a value is refused by name, or gives a usable Config.
func FuzzSettings(f *testing.F) {
	names := []string{"L5NET_TRANSPORTS", "L5NET_PEERS", "L5NET_SPIN", "L5NET_DEBUG"}
	for which := range uint8(len(names)) {
		for _, value := range []string{
			"", " ,, ", `"SHM, tcp"`, "10.0.0.0/8 [fd00::1] fe80::1%eth0", "::ffff:10.0.0.1/104", "10.0.0.1/33",
			"50 us", "-1s", "9999999h", "On", "0", "\xff",
		} {
			f.Add(which, value)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		name := names[int(which)%len(names)]
		value = strings.ReplaceAll(value, "\x00", "") // no environment can hold it
		t.Setenv(name, value)
		c, err := Config{}.withDefaults()
		if err != nil {
			require.ErrorContains(t, err, fmt.Sprintf("l5net: %s=%q: ", name, value))
			require.ErrorContains(t, err, "; allowed: ")
			return
		}
		require.NotEmpty(t, c.Transports)
		again, err := c.withDefaults()
		require.NoError(t, err, "a variable gave what a field may not hold")
		require.Equal(t, c, again)
	})
}

package diagnose

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/l5net/l5/negotiate"
)

const disableVariable = "L5NET_DISABLE"

// switchedOff reports whether the environment has switched l5net off.
func switchedOff() bool {
	plan, err := negotiate.Plan(explicitConfig())
	return err == nil && plan.Discovery().Off != nil
}

func checkSwitch() Check {
	const effect = "l5net is switched off, so every connection is plain TCP whatever the other settings say"
	value := os.Getenv(disableVariable)
	switch {
	case value == "":
		return Check{disableVariable, OK, "not set: l5net is on, unless the program calls SetEnabled(false)", ""}
	case !switchedOff():
		return Check{disableVariable, OK, fmt.Sprintf("%q: l5net is on", value), ""}
	case !slices.Contains([]string{"1", "true", "on", "yes"}, strings.ToLower(valueOf(disableVariable))):
		return Check{disableVariable, Fail, fmt.Sprintf("%q counts as 1: %s", value, effect), "set it to 1 or 0"}
	}
	return Check{disableVariable, Warn, fmt.Sprintf("%q: %s", value, effect), "to switch it on, unset this and restart the program"}
}

// ignoreSwitch lets the other checks say what would work once l5net is on again.
func ignoreSwitch() (restore func()) {
	value, set := os.LookupEnv(disableVariable)
	_ = os.Unsetenv(disableVariable)
	return func() {
		if set {
			_ = os.Setenv(disableVariable, value)
		}
	}
}

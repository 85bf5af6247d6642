package negotiate

import (
	"net"
	"os"
)

const MaxUnread = maxUnread

func DoorName(ln net.Listener) string { return doorName(ln) }

// IsSilent reports whether dials wait only briefly for a door of this process.
func IsSilent(door string) bool { return silent.has(holder{door, int32(os.Getpid())}) }

// ForgetSilence keeps a test from inheriting a silence along with its port.
func ForgetSilence(door string) {
	silent.mu.Lock()
	defer silent.mu.Unlock()
	delete(silent.since, holder{door, int32(os.Getpid())})
}

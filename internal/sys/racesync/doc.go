// Package racesync tells the race detector that a write to a connection comes
// before the read that returns it. Package syscall does so for sockets, and
// programs lean on it; the detector sees no such order through mapped memory.
package racesync

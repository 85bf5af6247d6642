// Package shmconn carries a connection's bytes through shared memory. It is a
// part of package l5net, which is the one to import.
//
// The two ends share one sealed file with a ring each way, and a Unix socket
// that serves as their bell and tells each of the other's death:
//
//	0        64 KiB                   64 KiB + size            64 KiB + 2·size
//	| control | dialer ──▶ listener    | listener ──▶ dialer    |
package shmconn

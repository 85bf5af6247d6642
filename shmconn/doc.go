// Package shmconn carries a connection's bytes through shared memory. Programs
// import package l5net instead: Driver, the only export here, is not for them.
//
// The two ends share one sealed file with a ring each way, and a Unix socket
// that serves as their bell and tells each of the other's death:
//
//	0        64 KiB                   64 KiB + size            64 KiB + 2·size
//	| control | dialer ──▶ listener    | listener ──▶ dialer    |
package shmconn

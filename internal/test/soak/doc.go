// Package soak has only tests. They send checked traffic between processes over
// shared memory, and kill and stop those processes in mid-stream. Some readers
// stall, and their writers evict them.
package soak

// Package soak has only tests. They send checked traffic between processes over
// shared memory, and kill and stop those processes in mid-stream.
package soak

// Package unixconn carries a connection's bytes on the Unix socket that its
// handshake used. Programs import package l5net instead: Driver, the only export
// here, is not for them.
package unixconn

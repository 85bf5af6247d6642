// Package unixconn carries a connection's bytes on the Unix socket that its
// handshake used. It is a part of package l5net, which is the one to import.
package unixconn

// Package nethook is the library's side of the patch that "l5 go" makes to
// package net. In any other build it does nothing.
//
// The patched package sends each TCP dial and listen here, and dresses the result
// in its own types. What it dresses is called the carrier:
//
//	program ─▶ *net.TCPConn ─▶ carrier, a *stream.Conn ─▶ link
//	                              └─▶ the bootstrap socket, a real *net.TCPConn
//
// A connection that stays on TCP has no carrier: the program gets the real one.
package nethook

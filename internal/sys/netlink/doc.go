// Package netlink asks the kernel two things: how it routes an address, and
// who owns a TCP socket. It is empty on other systems than Linux.
package netlink

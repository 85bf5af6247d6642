// Package patched tests libraries that treat a *net.TCPConn specially, on one that
// "l5 go" has patched. Its tests have the build tag patched.
package patched

// Package faulttest has only tests. They apply each fault at each system call
// of a connection's set-up, at either end.
//
// Each end is a process. One of them installs a seccomp filter that makes its
// calls wait for the test's answer. A clean run records those calls as the table
// of steps, so a new step needs no new test, and the product needs no hooks.
//
// The same means imitate sandboxes. A test runs again in a process whose calls,
// and its children's, are answered as gVisor or a kernel without a module would.
package faulttest

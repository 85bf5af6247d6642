// Package patchedtest tests package net as "l5 go" patches it. Its tests have the
// build tag patched, and "make test-patched" runs them by "l5 go test".
//
// They see l5net as a program does, so they import none of its internal packages.
package patchedtest

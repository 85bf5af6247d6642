// Package gotest builds programs with "l5 go", and runs them. It has only tests.
//
// They run with the go command that runs them, so GOTOOLCHAIN chooses the release.
// With -short, they leave out the builds that compile the standard library again.
package gotest

// Package memfd makes and maps the sealed, nameless files that two processes
// share. It is empty on other systems than Linux.
package memfd

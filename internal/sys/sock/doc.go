// Package sock holds the socket calls that package net does not offer. It is
// empty on other systems than Linux.
package sock

// Package gocmd is "l5 go": the go command, with l5net behind package net.
//
// It plans a build with "go list", and then runs the real command with two additions:
//
//   - A GOROOT of links, which also holds the library as a part of the standard
//     library. So the program's modules need not know of it.
//   - An overlay, which patches package net, gives each program a file that imports
//     the library, and turns a program's own l5net into aliases of that library.
//
// The patched package net needs a symbol of the library, which compiles only against
// that package. So a build that gets one without the other fails.
package gocmd

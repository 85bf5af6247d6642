// Package negotiate decides what carries each connection: it reads the
// settings, knocks, shakes hands, and remembers the outcome. It is a part of
// package l5net, which is the one to import. docs/protocol.md describes the
// exchange.
package negotiate

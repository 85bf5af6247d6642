// Package ledger is where a process lists its upgraded connections and its listeners,
// so that "l5 ss" can show them with no help from it. docs/ss.md has the layout.
//
// The ledger is a sealed memfd, which a reader opens through /proc. The process only
// writes it: nothing that it does depends on what is there. It exists from the first
// entry until a moment after the last, and a connection works just as well without.
//
// A record's generation is 0 unless the record is whole, and no value comes twice:
//
//	process                     reader
//	1. fill the record          1. load the generation
//	2. store a generation       2. copy the record
//	3. store 0, at the end      3. load it again, and drop the copy if that differs
package ledger

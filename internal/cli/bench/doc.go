// Package bench measures transports side by side. A client sends a server in
// another process one Spec at a time, over a plain TCP control connection, and
// runs it against the listener that the server opens for it.
//
// Every run checks the bytes that it moves and the transport that moves them.
// A fallback is an error, except in the workloads that dial for most messages:
// those report the share of their connections that upgraded.
package bench

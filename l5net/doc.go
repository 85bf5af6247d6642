// Package l5net makes a program's TCP connections fast. Use its Dial and Listen
// where the program used package net's, and change nothing else.
//
// Every connection starts as an ordinary TCP connection. If both ends use l5net on
// Linux, they move the byte stream to shared memory (one host) or RDMA (two). With
// any other peer the connection stays on TCP, and that peer notices nothing.
// [Inspect] says which happened, and why, and [Snapshot] counts them all.
//
// A connection that stays on TCP is the real [*net.TCPConn]. An upgraded one is
// not, but it behaves the same and has the same methods, except File and
// MultipathTCP.
//
// The command "l5 go build" does the same for a program whose source is unchanged,
// and there every connection is a [*net.TCPConn].
//
// Networks other than "tcp", "tcp4" and "tcp6" go straight to package net.
//
// # Settings
//
// Each environment variable gives the default of a field of [Config]. A value
// that makes no sense fails Dial and Listen.
//
//	L5NET_TRANSPORTS     allowed transports, best first (shm,unix,rdma,tcp)
//	L5NET_PEERS          address prefixes declared to use l5net (none)
//	L5NET_DIR            a directory that containers on one host share (none)
//	L5NET_RDMA_DEVICES   RDMA devices and ports to use, or with ^ to avoid (all)
//	L5NET_RDMA_TOS       the type of service of RDMA packets (the system's)
//	L5NET_RDMA_PIPELINE  Write on RDMA returns once its bytes are queued (off)
//	L5NET_SPIN           how long a call may poll before it sleeps, or off (100us)
//	L5NET_BUFFER_BUDGET  memory for the process's unread data, as 64MiB (an eighth of memory)
//	L5NET_DEBUG          log each connection's outcome to standard error (off)
//
// L5NET_DISABLE=1 switches l5net off, whatever the code and the other variables say.
// [SetEnabled] does that while the program runs.
package l5net

package l5net

import (
	"net"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/negotiate"
)

// Info says what carries a connection, and why. Its fields and methods:
//
//	Transport Transport  // what carries the bytes
//	Reason    error      // why nothing faster does; nil on shared memory and RDMA
//	Device    string     // where an RDMA connection leaves this host, as "mlx5_0"
//	Port      int        // that device's port
//
//	Why(Transport) error  // why that transport does not carry it, or nil if it does
//	String() string       // the transport, with its device or its reason
//
// [errors.Is] matches a reason with [ErrPlainPeer] or one of its like.
type Info = negotiate.Info

// An Outcome is how the set-up of one TCP connection ended, as Config.OnOutcome
// is told. Its fields and methods:
//
//	Info                 // embedded
//	Dialed     bool      // false if it came to a listener
//	Dropped    bool      // it was reset: its handshake broke off, or strict mode refused it
//	LocalAddr  net.Addr
//	RemoteAddr net.Addr
//
//	Why(Transport) error  // Info's
//	String() string       // Info's, with the addresses
type Outcome = negotiate.Outcome

// Stats counts a process's connections, dialed and accepted together. It marshals
// to JSON. Its fields:
//
//	Connections  map[Transport]int64  // made so far
//	Fallbacks    map[string]int64     // those on TCP or Unix, by reason, as "plain_peer"
//	Dropped      int64                // outcomes with Dropped set, which are in no other count
//	Open         map[Transport]int64  // this and the next two leave out TCP
//	BytesRead    map[Transport]int64
//	BytesWritten map[Transport]int64
//	BufferBytes  int64                // memory that it holds for unread bytes: see Config.BufferBudget
//	LockedBytes  int64                // memory that it has registered with devices
type Stats = negotiate.Stats

// Snapshot returns the process's counts so far. Its cost grows with the number
// of open upgraded connections.
func Snapshot() Stats { return negotiate.Snapshot() }

// Transport names what carries a connection's bytes. Its methods:
//
//	String() string                 // "tcp", "unix", "shm" or "rdma"
//	MarshalText() ([]byte, error)   // the same
//	UnmarshalText([]byte) error
type Transport = link.Transport

// The transports.
const (
	TCP  Transport = link.TCP
	Unix Transport = link.Unix
	SHM  Transport = link.SHM
	RDMA Transport = link.RDMA
)

// Inspect says what carries c, and why nothing faster does. It works on a
// connection that stayed on TCP, on a closed one, and through wrappers that
// have a NetConn method, such as a *tls.Conn.
//
// A connection of another network than TCP has the reason [ErrUnsupported]. Its
// transport is [Unix] for a *net.UnixConn, and for UDP and IP reads as "none".
func Inspect(c net.Conn) Info { return negotiate.Inspect(c) }

// The reasons for not using a transport. Match them with [errors.Is] against
// an [Info]'s Reason or Why, or against the error of a strict dial. The text of each
// case adds its particulars, and says "at the peer" if the cause lies there.
var (
	// ErrPlainPeer: the peer does not use l5net, or cannot be asked, as behind
	// a relay. If only this host's lack of RDMA prevents asking, the reason
	// matches ErrNoCgo, ErrNoLibrary or ErrNoDevice as well. With Config.Dir it
	// matches ErrRelayed too, where the address may be a translated one.
	ErrPlainPeer error = reason.ErrPlainPeer

	// ErrDisabled: l5net is switched off (see [SetEnabled]), the transport is not
	// allowed, or TCP is listed before it.
	ErrDisabled error = reason.ErrDisabled

	// ErrUnsupported: this system, build, network or listener has no faster
	// transport.
	ErrUnsupported error = reason.ErrUnsupported

	// ErrNoCgo: RDMA needs a build with cgo, and without the tag nordma.
	ErrNoCgo error = reason.ErrNoCgo

	// ErrNoLibrary: libibverbs, librdmacm or the device's provider is missing,
	// or the program is linked statically and so cannot load them.
	ErrNoLibrary error = reason.ErrNoLibrary

	// ErrNoDevice: there is no RDMA device with an active port and an address.
	ErrNoDevice error = reason.ErrNoDevice

	// ErrNoPath: RDMA does not reach the peer's host, or drops full-size
	// packets on the way, or is iWARP and the peer is not declared.
	ErrNoPath error = reason.ErrNoPath

	// ErrNotLocal: shared memory and Unix sockets need one network namespace,
	// or a shared directory.
	ErrNotLocal error = reason.ErrNotLocal

	// ErrDirectory: the shared directory is missing, read-only, too long, or
	// not the same at both ends.
	ErrDirectory error = reason.ErrDirectory

	// ErrNotNeeded: a transport listed earlier was chosen.
	ErrNotNeeded error = reason.ErrNotNeeded

	// ErrNoCommonTransport: the ends allow different transports.
	ErrNoCommonTransport error = reason.ErrNoCommonTransport

	// ErrNoAnswer: the peer was stopped, overloaded or not accepting.
	ErrNoAnswer error = reason.ErrNoAnswer

	// ErrUntrusted: the process that answered could not be shown to be the one
	// at the other end of the TCP connection.
	ErrUntrusted error = reason.ErrUntrusted

	// ErrRelayed: the ends see different addresses for their connection, or the
	// listener in Config.Dir with that address is another network's.
	ErrRelayed error = reason.ErrRelayed

	// ErrVersion: the ends run releases with no protocol version in common,
	// or one is too old for the transport.
	ErrVersion error = reason.ErrVersion

	// ErrLimit: one more upgrade would pass a budget or a queue's bound.
	ErrLimit error = reason.ErrLimit

	// ErrSystem: a system call failed. A local one's errno matches too.
	ErrSystem error = reason.ErrSystem

	// ErrHandshake: the peer broke the handshake off, or broke its rules.
	ErrHandshake error = reason.ErrHandshake

	// ErrUnknownConn: the connection is not from this package, or a wrapper
	// with no NetConn method hides it.
	ErrUnknownConn error = reason.ErrUnknownConn
)

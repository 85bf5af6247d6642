// Package rdma is what package rdmaconn needs of RDMA: a thin cover over
// rdma_cm and verbs. Package verbs implements it on real devices, and package
// strictdev in memory.
//
// It uses only what RoCE, InfiniBand and iWARP all have: SEND and RECEIVE on
// reliable connected queue pairs. No memory is open to remote access, but for
// one meaningless byte on iWARP, which fences read.
//
// Unless a comment says otherwise, no method waits for the network, and
// different objects may be used from different goroutines at once.
package rdma

import (
	"net/netip"
	"time"
)

// MaxPrivateData is how many bytes a request, an accept or a reject can carry.
// They may arrive padded with zeros.
const MaxPrivateData = 56

// A Provider is a host's RDMA stack.
type Provider interface {
	// Ports returns each IP address of each active port, or an error if there
	// is none or RDMA cannot be used. The error wraps link.ErrNoCgo,
	// ErrNoLibrary or ErrNoDevice. It is cheap on a host with no device.
	Ports() ([]Port, error)

	// Open makes an event channel.
	Open() (Manager, error)
}

// A Port is one IP address through which a device can be reached.
type Port struct {
	Device    string       // as "mlx5_0"
	Interface int          // the network interface's index
	Address   netip.Prefix // the address, unmasked, with its subnet's length
	IWARP     bool         // its rdma_cm ports are TCP's, so it must never knock
}

// A Source is a queue of events behind a descriptor. One goroutine at a time
// uses it.
type Source[E Event | AsyncEvent | Tag] interface {
	// FD is non-blocking and close-on-exec. It gets a readable edge with each
	// event, and belongs to the source's owner.
	FD() int

	// Next returns the next event, or false if none waits. Each event must be
	// acknowledged before the next call.
	Next() (E, bool)

	// Ack acknowledges the last event. Destroying the object that an event is
	// about blocks until then.
	Ack()
}

// A Tag is the caller's name for an ID or a Queue. It is never 0.
type Tag uint32

// A Manager is an rdma_cm event channel.
type Manager interface {
	Source[Event]

	// NewID makes an id whose events carry tag.
	NewID(tag Tag) (ID, error)

	// Close comes after every ID and Domain is gone.
	Close()
}

// EventKind is what happened to an ID.
type EventKind uint8

// The kinds. Next skips the rdma_cm events that are not among them.
const (
	AddressResolved EventKind = iota + 1
	RouteResolved
	Requested // a peer connects to a listening id
	Established
	Rejected
	Disconnected
	Failed // no address, no route, unreachable, a connect error, or the device was removed
)

// An Event is about the ID with its Tag. It stays valid after Ack.
type Event struct {
	Kind EventKind
	Tag  Tag
	Err  error  // for Rejected and Failed: the event's name and status
	Data []byte // private data, for Requested, Rejected, and the dialer's Established

	// Request is the new id of a Requested event. The receiver owns it. It has
	// the listener's tag until SetTag, which must come before Ack.
	Request ID
}

// An ID is an rdma_cm id in the TCP port space. One goroutine at a time uses it.
type ID interface {
	SetTag(tag Tag)

	// Listen binds to a, which is never a wildcard, and listens. It returns
	// the port, which is the system's choice if a's is 0.
	Listen(a netip.AddrPort) (port uint16, err error)

	// ResolveAddress and then ResolveRoute each end in an event.
	ResolveAddress(target netip.AddrPort, timeout time.Duration) error
	ResolveRoute(timeout time.Duration) error

	// Device, Local and Remote are known from AddressResolved or Requested on.
	Device() Device
	Local() netip.AddrPort
	Remote() netip.AddrPort

	// OpenDomain prepares the id's device for queues. The domain outlives the
	// id, and serves every id on that device.
	OpenDomain() (Domain, error)

	// NewQueue makes the id's queue pair, with its completion queue and its
	// registered memory. Receives can be posted at once.
	NewQueue(d Domain, c QueueConfig) (Queue, error)

	// Connect and Accept need the queue, and end in an event. Neither end ever
	// retries a send for which no receive was posted.
	Connect(data []byte) error
	Accept(data []byte) error
	Reject(data []byte) error

	// Disconnect tells the peer, and moves the queue pair to the error state:
	// nothing is received afterwards, and what was posted completes as flushed.
	Disconnect()

	// Destroy comes after the queue's. It abandons whatever is under way, and
	// rejects or disconnects the peer.
	Destroy()
}

// A Device says where an ID is.
type Device struct {
	Name  string
	Port  uint8
	IWARP bool
}

// A Domain is one device's protection domain, completion channel and
// asynchronous events.
type Domain interface {
	// Completions yields the tag of each armed queue that got a completion.
	Completions() Source[Tag]
	Async() Source[AsyncEvent]

	// Close comes after every queue's Destroy.
	Close()
}

// An AsyncEvent is a failure of one queue if Tag is set, else of one port if
// Port is set, else of the whole device. Next skips harmless events.
type AsyncEvent struct {
	Tag  Tag
	Port uint8
	Err  error
}

// A QueueConfig sizes a Queue. The completion queue has room for all of it.
type QueueConfig struct {
	Tag      Tag
	Sends    int // work requests in the send queue
	Receives int
	Memory   int // bytes to map and register, for local access only
	Inline   int // the inline size to ask for; less is taken if that fails
}

// MaxBatch bounds each list of a Batch.
const MaxBatch = 32

// A Queue is a queue pair with its own completion queue and memory. One
// goroutine at a time uses it.
type Queue interface {
	// Memory is outside the Go heap on real devices, and valid until Destroy.
	Memory() []byte

	// Inline returns the longest send that may have SendInline. It can be 0.
	Inline() int

	// Exchange posts b's receives, then its sends, then arms the completion
	// queue if b says so, and then polls up to MaxBatch completions into done,
	// which may be empty. It is one cgo call, and does not allocate. After an
	// error it has still polled, and nothing more can be posted.
	Exchange(b Batch, done []Completion) (n int, err error)

	Destroy()
}

// A Batch is the work of one Exchange.
type Batch struct {
	Receives []Work
	Sends    []Work
	Arm      bool // ask for one event at the next completion
}

// Work is one work request on a range of the queue's memory.
type Work struct {
	ID             uint64
	Offset, Length uint32
	Flags          Flags // for sends
	_              uint32
}

// Flags qualify a send.
type Flags uint32

// The flags.
const (
	// SendSignalled asks for a completion. A send's place in the queue, and
	// its memory, are in use until that completion or a later one is polled.
	SendSignalled Flags = 1 << iota

	// SendInline has the bytes copied during the post.
	SendInline

	// SendFence makes the request an RDMA READ of one byte, which uses no
	// receive at the peer. It completes once the peer's device has placed all
	// earlier sends. On RoCE and InfiniBand a send's own completion says that,
	// but on iWARP it says only that the local device has taken the bytes.
	// It is valid only on iWARP.
	SendFence
)

// A Completion is the end of one Work.
type Completion struct {
	ID     uint64
	Length uint32 // bytes received
	Status Status
}

// Status is an enum ibv_wc_status.
type Status uint32

// The statuses that have a name here.
const (
	Success       Status = 0
	LengthError   Status = 1 // a message was longer than its receive
	Flushed       Status = 5
	RetryExceeded Status = 12
	NotReady      Status = 13 // the peer had no receive posted
)

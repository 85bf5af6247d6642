// Package rdma is what package rdmaconn needs of RDMA: a thin cover over
// rdma_cm and verbs. Package verbs implements it on real devices, and package
// strictdev in memory.
//
// It uses only what RoCE, InfiniBand and iWARP all have: SEND and RECEIVE on
// reliable connected queue pairs. No memory is open to remote access, but for
// one meaningless byte on iWARP, which fences read.
//
// A port is a device's, unless it is called a TCP port.
//
// Unless a comment says otherwise, no method waits for the network, and
// different objects may be used from different goroutines at once.
package rdma

import (
	"net/netip"
	"strconv"
	"sync/atomic"
	"time"
)

// MaxPrivateData is how many bytes a request, an accept or a reject can carry.
// They may arrive padded with zeros.
const MaxPrivateData = 56

// A Provider is a host's RDMA devices and libraries.
type Provider interface {
	// Ports returns each IP address of each active port, and each active
	// InfiniBand port that has none. If there is no such port or RDMA cannot be
	// used, the error wraps reason.ErrNoCgo, ErrNoLibrary or ErrNoDevice. It is
	// cheap on a host with no device.
	Ports() ([]Port, error)

	// Watch calls changed, on a goroutine of its own, soon after a port may have
	// come up or got an address, until stop has returned. It misses a new device,
	// and fails on a host that has none.
	Watch(changed func()) (stop func(), err error)

	// Open makes an event channel.
	Open() (Manager, error)

	// OpenUnmanaged is Open without rdma_cm. Its ids never get an event, and
	// are connected by Attach and Wire. Its domains serve only its own ids.
	OpenUnmanaged() (Manager, error)

	// Devices names every port, active or not. It loads no library.
	Devices() []Device
}

var substitute atomic.Pointer[Provider]

// Substitute makes p stand in for the host's provider until restore is called.
// It is for tests, and affects only connections and listeners made meanwhile.
func Substitute(p Provider) (restore func()) {
	old := substitute.Swap(&p)
	return func() { substitute.Store(old) }
}

// Or returns the substitute, or host if there is none.
func Or(host Provider) Provider {
	if p := substitute.Load(); p != nil {
		return *p
	}
	return host
}

// A Port is a port with one of its IP addresses.
type Port struct {
	Device    string // as "mlx5_0"
	Number    uint8
	Rate      int          // in Mb/s, or 0 if unknown
	Interface int          // the network interface's index, or 0
	Address   netip.Prefix // the address, unmasked, with its subnet's length; may be invalid
	GIDIndex  int          // for Attach: the address's RoCE v2 entry if it has one; 0 on InfiniBand

	// Unmanaged says why rdma_cm cannot use the port, as when it has no address
	// or rdma_ucm or librdmacm is missing. It is nil if it can, and otherwise
	// wraps reason.ErrNoDevice or ErrNoLibrary. An iWARP port is never unmanaged.
	Unmanaged error

	IWARP bool // rdma_cm takes real TCP ports for it, so it must never knock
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
	// the TCP port, which is the system's choice if a's is 0.
	Listen(a netip.AddrPort) (tcpPort uint16, err error)

	// SetTOS sets the type of service. It comes before Listen, ResolveRoute or Wire.
	SetTOS(tos uint8) error

	// ResolveAddress and then ResolveRoute each end in an event. source picks
	// the port; if it is invalid, the routing table does.
	ResolveAddress(source netip.Addr, target netip.AddrPort, timeout time.Duration) error
	ResolveRoute(timeout time.Duration) error

	// Device, Local and Remote are known from AddressResolved or Requested on.
	Device() Device
	Local() netip.AddrPort
	Remote() netip.AddrPort

	// OpenDomain prepares the id's device for queues. The domain outlives the
	// id, and serves every id on that device.
	OpenDomain() (Domain, error)

	// NewQueue makes the id's queue pair, in a group of d. Receives can be posted
	// at once.
	NewQueue(d Domain, c QueueConfig) (Queue, error)

	// Attach puts an unmanaged id on a port, as ResolveAddress does another.
	Attach(p Port) error

	// Pair describes an unmanaged id's queue pair, which must exist, to its peer.
	Pair() Pair

	// Wire connects an unmanaged id's queue pair to the peer's. It can receive
	// and send from then on. The values are the peer's word, so it checks them.
	// On RoCE it waits for the kernel to find the peer's MAC address, about a second at most.
	Wire(peer Pair) error

	// Connect and Accept need the queue, and end in an event. A send that finds
	// no receive posted fails, unless the peer's queue uses shared receives.
	// Then it is tried again every few milliseconds, without end. On iWARP,
	// Connect may wait for a TCP connection of the driver's.
	Connect(data []byte) error
	Accept(data []byte) error
	Reject(data []byte) error

	// Ping is Connect with no queue, for an id that is resolved to TCP port 0, and
	// never on iWARP. Nothing can listen there, so a host with RDMA answers with
	// Rejected from its kernel, whatever its processes are doing.
	Ping() error

	// Disconnect tells the peer, and moves the queue pair to the error state:
	// nothing is received afterwards, and what was posted completes as flushed.
	Disconnect()

	// Destroy comes after the queue's. It abandons whatever is under way, and
	// rejects or disconnects the peer.
	Destroy()
}

// A Pair is what Wire needs to know of the peer's queue pair.
type Pair struct {
	Number   uint32
	Sequence uint32 // that of its first packet
	GID      [16]byte
	LID      uint16 // 0 on RoCE
	MTU      uint16 // its port's active one, in bytes; the path gets the lesser
	Shared   bool   // it uses shared receives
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
	// Completions yields the tag of each armed group that got a completion.
	Completions() Source[Tag]
	Async() Source[AsyncEvent]

	// SharedReceives returns how many receives a group can share. It is 0 if
	// the device has no shared receive queue, and on iWARP, where a message
	// that finds one empty ends its connection.
	SharedReceives() int

	// Rate returns a port's rate in Mb/s, or 0 if that is unknown. It asks the kernel.
	Rate(port uint8) int

	// NewGroup makes a completion queue and memory, for one queue pair or many.
	NewGroup(c GroupConfig) (Group, error)

	// Close comes after every queue's and group's Destroy.
	Close()
}

// An AsyncEvent is a failure of one queue or group if Tag is set, else of one port if
// Port is set, else of the whole device. Next skips harmless events.
type AsyncEvent struct {
	Tag  Tag
	Port uint8
	Err  error
}

// A QueueConfig sizes a Queue.
type QueueConfig struct {
	Tag      Tag
	Sends    int // work requests in the send queue
	Receives int
	Inline   int // the inline size to ask for; less is taken if that fails

	// Group is required. It gives the queue its completion queue and its memory.
	// With Receives 0, it also gives it its shared receives.
	Group Group
}

// A GroupConfig sizes a Group.
type GroupConfig struct {
	Tag         Tag
	Completions int
	Receives    int // places in the shared receive queue; 0 for none
	Memory      int // bytes to map; none is registered yet
}

// A Group is what its queues share. One goroutine at a time calls Exchange, and
// one Register, beside any use of its queues.
type Group interface {
	// Memory is outside the Go heap, and valid until Destroy.
	Memory() []byte

	// Register registers whole pages of Memory for local access, until Destroy.
	// Each Work that lies in them carries key.
	Register(offset, length uint32) (key uint32, err error)

	// Exchange is as on a Queue, with no sends. The receives are shared ones,
	// and the completions are those of all the group's queues.
	//
	// A shared receive may never complete, if its queue pair fails or goes while
	// a message is being placed in it, or goes before its completion is polled.
	Exchange(b Batch, done []Completion) (n int, err error)

	// Pinned returns what the kernel charges to RLIMIT_MEMLOCK for the completion
	// queue and the shared receive queue. Registered memory is not in it.
	Pinned() int64

	// Destroy comes after its queues'. If one of them abandoned a connect on iWARP,
	// the memory stays pinned until that connect ends.
	Destroy()
}

// MaxBatch bounds each list of a Batch.
const MaxBatch = 32

// A Queue is a queue pair in a Group. One goroutine at a time uses it.
type Queue interface {
	// Number is unique among a device's queues that exist.
	Number() uint32

	// Pinned returns what the kernel charges to RLIMIT_MEMLOCK for the queue pair itself.
	Pinned() int64

	// Inline returns the longest send that may have SendInline. It can be 0.
	Inline() int

	// Exchange posts b's receives, then its sends, then arms the completion
	// queue if b says so, and then polls up to MaxBatch completions into done,
	// which may be empty. It is one cgo call, and does not allocate. After an
	// error it has still polled, and nothing more can be posted. In a group with
	// other queues it only posts: done is empty, and b.Arm false.
	Exchange(b Batch, done []Completion) (n int, err error)

	Destroy()
}

// A Batch is the work of one Exchange.
type Batch struct {
	Receives []Work
	Sends    []Work
	Arm      bool // ask for one event at the next completion
}

// Work is one work request on a range of the group's memory.
type Work struct {
	ID             uint64
	Offset, Length uint32
	Flags          Flags  // for sends
	Key            uint32 // from Register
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
	// It is valid only on iWARP. On siw, later sends can complete before it does.
	SendFence
)

// A Completion is the end of one Work.
type Completion struct {
	ID     uint64
	Length uint32 // bytes received
	Status Status
	Queue  uint32 // its Number
	_      uint32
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

func (s Status) String() string {
	switch s {
	case Success:
		return "success"
	case LengthError:
		return "a message was too long for its buffer"
	case Flushed:
		return "the queue pair was shut down"
	case RetryExceeded:
		return "the peer's device stopped answering"
	case NotReady:
		return "the peer had no buffer ready"
	}
	return "completion status " + strconv.Itoa(int(s))
}

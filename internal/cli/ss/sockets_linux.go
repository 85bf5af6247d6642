package ss

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/netlink"
)

var (
	errNotSocket    = errors.New("its descriptor is not a socket")
	errMissed       = errors.New("the kernel's list of Unix sockets changed while it was read")
	errOtherNetwork = errors.New("its Unix socket is in a network namespace that is not in sight")
)

// A socketTable finds Unix sockets. Both of a connection's are in the dialer's network namespace,
// so it lists one namespace after another, once, and only for as long as a socket is missing.
type socketTable struct {
	byInode    map[uint32]netlink.UnixSocket // nil before the first listing
	listed     map[uint64]bool               // namespaces
	candidates []int                         // processes whose namespaces are still to come: first, those that were asked for
	widened    bool                          // those are the whole host's
	refreshed  *process                      // the last for which it has begun again
	failure    error                         // of the last listing that failed
}

// queues returns the bytes that wait in p's socket fd, and in the other end of that.
func (t *socketTable) queues(p *process, fd int) (recv, send *uint64, err error) {
	target, err := readLink(p.dir, descriptorPath(fd))
	if err != nil {
		return nil, nil, fmt.Errorf("its socket: %w", err)
	}
	inode, err := inodeIn(target, "socket")
	if err != nil {
		return nil, nil, errNotSocket
	}
	near, found := t.find(p, uint32(inode))
	if !found {
		return nil, nil, cmp.Or(t.failure, errOtherNetwork)
	}
	far, found := t.byInode[near.Peer]
	if !found && near.Peer != 0 { // with 0 it has closed, and what it had not read is gone
		return new(uint64(near.Unread)), nil, errMissed
	}
	return new(uint64(near.Unread)), new(uint64(far.Unread)), nil
}

func (t *socketTable) find(p *process, inode uint32) (netlink.UnixSocket, bool) {
	if s, found := t.byInode[inode]; found {
		return s, true
	}
	if t.refreshed != p { // the socket may be newer than the listings
		t.begin(p)
	}
	for {
		if s, found := t.byInode[inode]; found || !t.listNext() {
			return s, found
		}
	}
}

// begin lists this namespace and p's, now that p's ledger has been read.
func (t *socketTable) begin(p *process) {
	if t.byInode == nil {
		t.byInode, t.listed = map[uint32]netlink.UnixSocket{}, map[uint64]bool{}
	}
	t.refreshed, t.failure = p, nil
	if network, err := p.network(); err == nil {
		delete(t.listed, network)
	}
	if err := netlink.UnixSockets(t.byInode); err != nil {
		t.failure = fmt.Errorf("the kernel lists no Unix sockets, as without the module unix_diag: %w", err)
	}
	if target, err := readLink(unix.AT_FDCWD, "/proc/thread-self/ns/net"); err == nil {
		own, _ := inodeIn(target, "net")
		t.listed[own] = true
	}
	t.list(p)
}

// listNext reports whether there was another process to try.
func (t *socketTable) listNext() bool {
	if len(t.candidates) == 0 && !t.widened {
		t.candidates, _ = allPIDs()
		t.widened = true
	}
	if len(t.candidates) == 0 {
		return false
	}
	if p, err := openProcess(t.candidates[0]); err == nil {
		if network, err := p.network(); err == nil && !t.listed[network] {
			if ledgers, _ := p.ledgers(); len(ledgers) > 0 {
				t.list(p)
			}
		}
		p.close()
	}
	t.candidates = t.candidates[1:]
	return true
}

func (t *socketTable) list(p *process) {
	network, err := p.network()
	if err != nil || t.listed[network] {
		return
	}
	t.listed[network] = true
	if err := inNetwork(p, func() error { return netlink.UnixSockets(t.byInode) }); err != nil && !isGone(err) {
		t.failure = fmt.Errorf("its Unix socket may be in another network namespace, and entering one takes CAP_SYS_ADMIN: %w", err)
	}
}

// inNetwork calls f on a thread that is in p's network namespace meanwhile.
func inNetwork(p *process, f func() error) error {
	theirs, err := p.open("ns/net")
	if err != nil {
		return err
	}
	defer theirs.Close()
	enter := func(namespace *os.File) error {
		return os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // one that cannot come back ends with this goroutine
		ours, err := os.Open("/proc/thread-self/ns/net")
		if err == nil {
			defer ours.Close()
			err = enter(theirs)
		}
		if err != nil {
			runtime.UnlockOSThread()
		} else if err = f(); enter(ours) == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

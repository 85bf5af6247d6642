package rdmaconn

import (
	"fmt"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
)

// retire frees d and its queues, since the device has failed or is being
// removed. A removal waits for that, and the application may never close its
// dead connections. Ids can stay: the kernel takes those away itself.
func (s *stack) retire(d *domain, cause error) {
	stacks.Lock()
	if s.ids == 0 { // the stack is closing
		stacks.Unlock()
		return
	}
	tag := s.enter(&listening{}) // keeps the stack open
	stacks.Unlock()

	go func() { // the caller is one of the goroutines that closing d waits for
		defer s.leave(tag)
		s.mu.Lock()
		current := s.domains[d.device] == d
		if current {
			delete(s.domains, d.device)
		}
		s.mu.Unlock()
		if !current {
			return
		}
		for _, h := range s.handlers.Range {
			switch h := h.(type) {
			case *conn:
				h.evict(d.device, 0, cause)
			case *listening:
				if h.domain.Load() == d {
					h.dead.Store(true)
				}
			}
		}
		d.close()
	}()
}

// evict frees c's queue if it is on that port of device, or on any if port is
// 0. What had arrived stays readable.
func (c *conn) evict(device string, port uint8, cause error) {
	c.freeing.Lock()
	defer c.freeing.Unlock()
	c.mu.Lock()
	if c.queue == nil || c.device.Name != device || port != 0 && port != c.device.Port {
		c.mu.Unlock()
		return
	}
	c.fall(cause)
	c.mu.Unlock()
	c.catchUp(fully)

	c.mu.Lock()
	c.work(false)
	for r := &c.rx; r.count > 0; c.releaseFirst() {
		r.backlog.write(r.held[r.first].unread)
	}
	if !c.end.peerGone() {
		c.end.lost = fmt.Errorf("%w: %w", link.ErrLost, cause)
		// TCP may take another path, and then nothing else would tell the peer.
		if tcp, ok := c.end.tcp.(syscall.Conn); ok {
			disconnect(tcp)
		}
	}
	free := c.takeQueue()
	c.announce()
	c.mu.Unlock()
	free()
}

// disconnect resets a TCP connection, and leaves its socket for its owner to close.
func disconnect(tcp syscall.Conn) {
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
			_, _, _ = unix.Syscall(unix.SYS_CONNECT, fd, uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere))
		})
	}
}

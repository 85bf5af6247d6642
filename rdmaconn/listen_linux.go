package rdmaconn

import (
	"net/netip"
	"sync/atomic"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/wire"
)

// listening is a listening id.
type listening struct {
	stack *stack
	tag   rdma.Tag
	id    rdma.ID

	endpoint wire.Endpoint
	domain   atomic.Pointer[domain]
	dead     atomic.Bool // its device was removed

	// take accepts or rejects a request, on the stack's goroutine.
	take func(c *conn, g wire.Greeting)
}

// listen listens at an address on port, or on a free one if that is 0.
func (d driver) listen(at rdma.Port, port uint16, take func(*conn, wire.Greeting)) (l *listening, err error) {
	l = &listening{take: take}
	if l.stack, l.tag, l.id, err = newID(provider(), l); err != nil {
		return nil, err
	}
	if err = d.mark(l.id); err == nil {
		port, err = l.id.Listen(netip.AddrPortFrom(at.Address.Addr(), port))
	}
	// The domain is opened now so that the first dialer does not wait for it.
	var opened *domain
	if err == nil {
		opened, err = l.stack.domain(l.id)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	l.domain.Store(opened)
	l.endpoint = wire.Endpoint{Address: netip.AddrPortFrom(at.Address.Addr(), port), IWARP: at.IWARP}
	return l, nil
}

func (l *listening) close() {
	l.id.Destroy()
	l.stack.leave(l.tag)
}

// happened implements handler.
func (l *listening) happened(e rdma.Event) {
	if e.Kind == rdma.Failed {
		l.dead.Store(true)
	}
}

func (l *listening) requested(c *conn, data []byte) {
	if g, err := parseGreeting(data); err != nil {
		c.reject(err)
	} else {
		l.take(c, g)
	}
}

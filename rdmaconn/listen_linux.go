package rdmaconn

import (
	"net/netip"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/wire"
)

// listening is a listening id.
type listening struct {
	stack *stack
	tag   rdma.Tag
	id    rdma.ID

	// take accepts or rejects a request, on the stack's goroutine.
	take func(c *conn, g wire.Greeting)
}

// listenAll listens on port, or on free ones if that is 0, at the address of
// each of ports. It fails only if it can listen at none.
func listenAll(p rdma.Provider, ports []rdma.Port, port uint16, take func(*conn, wire.Greeting)) (
	all []*listening, endpoints []wire.Endpoint, failure error,
) {
	for _, at := range ports {
		l := &listening{take: take}
		bound, err := l.listen(p, netip.AddrPortFrom(at.Address.Addr(), port))
		if err != nil {
			failure = err
			continue
		}
		all = append(all, l)
		endpoints = append(endpoints, wire.Endpoint{Address: netip.AddrPortFrom(at.Address.Addr(), bound), IWARP: at.IWARP})
	}
	if len(all) > 0 {
		failure = nil
	}
	return all, endpoints, failure
}

func (l *listening) listen(p rdma.Provider, a netip.AddrPort) (port uint16, err error) {
	if l.stack, l.tag, l.id, err = newID(p, l); err != nil {
		return 0, err
	}
	// The domain is opened now so that the first dialer does not wait for it.
	if port, err = l.id.Listen(a); err == nil {
		_, err = l.stack.domain(l.id)
	}
	if err != nil {
		closeAll([]*listening{l})
	}
	return port, err
}

func closeAll(all []*listening) {
	for _, l := range all {
		l.id.Destroy()
		l.stack.leave(l.tag)
	}
}

// happened implements handler. A listener's other events change nothing.
func (*listening) happened(rdma.Event) {}

func (l *listening) requested(c *conn, data []byte) {
	if g, err := parseGreeting(data); err != nil {
		c.reject(err)
	} else {
		l.take(c, g)
	}
}

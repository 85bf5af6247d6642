package strictdev

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/rdma"
)

var (
	other    = netip.MustParseAddr("10.0.0.1")
	twoPorts = Options{
		Addresses: []netip.Prefix{netip.PrefixFrom(host, 8), netip.PrefixFrom(other, 24)},
		Rates:     map[netip.Addr]int{other: 25000},
	}
)

func (p *pair) async() rdma.AsyncEvent {
	e, ok := p.d.Async().Next()
	require.True(p.t, ok)
	p.d.Async().Ack()
	return e
}

func (p *pair) resolve(source, target netip.Addr, want rdma.EventKind) {
	p.t.Helper()
	require.NoError(p.t, must(p.m.NewID(7)).ResolveAddress(source, netip.AddrPortFrom(target, 1), 0))
	p.expect(want, 7)
}

func TestSetPort(t *testing.T) {
	p := clean(newPair(t, twoPorts))
	p.resolve(other, host, rdma.Failed)
	p.SetPort(host, false)
	assert.Equal(t, rdma.AsyncEvent{Port: 1, Err: ErrPortDown}, p.async())
	assert.Equal(t, 25000, must(p.Ports())[0].Rate)
	assert.Len(t, p.Devices(), 2)
	p.resolve(host, host, rdma.Failed)
	p.resolve(other, other, rdma.AddressResolved)
	p.acceptor.receive(0, 8)
	p.dialer.send(0, 8, 0)
	p.Settle()
	assert.Empty(t, p.acceptor.poll())
	p.SetPort(host, true)
	p.Settle()
	assert.Len(t, p.acceptor.poll(), 1)
	assert.Equal(t, 10000, must(p.Ports())[0].Rate)
}

func TestSetDevice(t *testing.T) {
	p := clean(newPair(t, twoPorts))
	at := p.listener.Local()
	p.SetDevice(host, false)
	assert.Equal(t, rdma.AsyncEvent{Err: ErrRemoved}, p.async())
	assert.Len(t, p.Devices(), 1)
	var failed []rdma.Tag
	for e, ok := p.m.Next(); ok; e, ok = p.m.Next() {
		p.m.Ack()
		assert.Equal(t, rdma.Failed, e.Kind)
		failed = append(failed, e.Tag)
	}
	assert.ElementsMatch(t, []rdma.Tag{1, 2, 3}, failed)

	p.SetDevice(host, true)
	must(must(p.m.NewID(8)).Listen(at))
	p.listener.Destroy()
	_, err := must(p.m.NewID(9)).Listen(at)
	assert.Error(t, err, "the old listener must not free the new one's address")
}

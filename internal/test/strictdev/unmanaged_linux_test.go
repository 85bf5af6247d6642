package strictdev

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
)

// unmanagedPair returns a pair that is not yet wired.
func unmanagedPair(t *testing.T, o Options) *pair {
	p := &pair{Fabric: New(o), t: t}
	p.m = must(p.OpenUnmanaged())
	id := p.attach(0)
	p.d = must(id.OpenDomain())
	p.dialer, p.acceptor = p.newEnd(id, 2), p.newEnd(p.attach(0), 3)
	return p
}

func (p *pair) attach(port int) rdma.ID {
	id := must(p.m.NewID(1))
	require.NoError(p.t, id.Attach(must(p.Ports())[port]))
	return id
}

func wireUp(t *testing.T, a, b end) {
	require.NoError(t, a.id.Wire(b.id.Pair()))
	require.NoError(t, b.id.Wire(a.id.Pair()))
}

// broken closes p, and returns the rules that were broken.
func (p *pair) broken() (rules []Rule) {
	p.Settle()
	p.close()
	_ = p.Finish(0)
	for _, v := range p.Violations() {
		rules = append(rules, v.Rule)
	}
	return rules
}

func TestWiringWithoutManager(t *testing.T) {
	for _, o := range []Options{{Unmanaged: true}, {NoAddress: true}} {
		p := clean(unmanagedPair(t, o))
		_, err := p.Open()
		require.ErrorIs(t, err, reason.ErrNoDevice)
		port := must(p.Ports())[0]
		require.ErrorIs(t, port.Unmanaged, reason.ErrNoDevice)
		assert.Equal(t, o.NoAddress, port.Address == netip.Prefix{})
		assert.Equal(t, o.NoAddress, p.dialer.id.Pair().LID != 0)
		require.NoError(t, p.dialer.id.SetTOS(96))
		assert.Equal(t, []uint8{96}, p.TOS())
		require.Error(t, p.dialer.id.Wire(rdma.Pair{}))
		wireUp(t, p.dialer, p.acceptor)
		p.dialer.receive(0, 8)
		p.acceptor.send(0, 8, 0)
		p.Settle()
		assert.Len(t, p.dialer.poll(), 1)

		p.acceptor.Destroy()
		p.acceptor.id.Destroy()
		_, told := p.m.Next()
		assert.False(t, told)
		assert.Empty(t, p.dialer.poll())
		p.dialer.send(0, 8, 0)
		p.Settle()
		assert.Equal(t, rdma.RetryExceeded, p.dialer.poll()[0].Status)
	}
}

func TestWrongWiring(t *testing.T) {
	for name, c := range map[string]struct {
		want  []Rule
		spoil func(*rdma.Pair)
	}{
		"sequence":   {[]Rule{WrongPair}, func(p *rdma.Pair) { p.Sequence ^= 1 }},
		"shared":     {[]Rule{WrongPair}, func(p *rdma.Pair) { p.Shared = true }},
		"number":     {nil, func(p *rdma.Pair) { p.Number++ }},
		"own number": {nil, func(p *rdma.Pair) { p.Number-- }},
		"GID":        {nil, func(p *rdma.Pair) { p.GID[15]++ }},
	} {
		p := unmanagedPair(t, Options{})
		peer := p.acceptor.id.Pair()
		c.spoil(&peer)
		require.NoError(t, p.dialer.id.Wire(peer))
		require.NoError(t, p.acceptor.id.Wire(p.dialer.id.Pair()))
		p.dialer.send(0, 8, 0)
		p.Settle()
		assert.Equal(t, rdma.RetryExceeded, p.dialer.poll()[0].Status, name)
		assert.Equal(t, c.want, p.broken(), name)
	}
	p := unmanagedPair(t, Options{})
	p.dialer.send(0, 8, 0)
	assert.Equal(t, []Rule{Misuse}, p.broken())
}

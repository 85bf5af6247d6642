package strictdev

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
)

// clean requires p to end with no violation.
func clean(p *pair) *pair {
	p.t.Cleanup(func() {
		p.Settle()
		p.close()
		assert.NoError(p.t, p.Finish(0))
	})
	return p
}

func TestBytesArePlacedOutOfOrder(t *testing.T) {
	p := clean(newPair(t, Options{}))
	p.wire.run = func() {} // the test takes the steps
	p.acceptor.receive(0, 8)
	copy(p.dialer.group.Memory(), "abcd")
	p.dialer.send(0, 4, rdma.SendSignalled)
	p.step()
	assert.Equal(t, "\xdb\xdbcd", string(p.acceptor.group.Memory()[:4]))
	assert.Empty(t, p.acceptor.poll())
	assert.Empty(t, p.dialer.poll())
	p.carry()
	assert.Equal(t, "abcd", string(p.acceptor.group.Memory()[:4]))
	assert.Equal(t, []rdma.Completion{{ID: 100, Length: 4, Queue: 3}}, p.acceptor.poll())
	assert.Equal(t, []rdma.Completion{{ID: 1, Queue: 2}}, p.dialer.poll())
	assert.Equal(t, Counters{Exchanges: 6, PostingExchanges: 1, Sends: 1, Signalled: 1, Receives: 1}, p.Counters())
}

func TestOneEventForEachArm(t *testing.T) {
	p := clean(newPair(t, Options{}))
	events := p.d.Completions()
	readable := func() bool {
		return must(unix.Poll([]unix.PollFd{{Fd: int32(events.FD()), Events: unix.POLLIN}}, 0)) == 1
	}
	deliver := func(offset uint32) { p.acceptor.receive(offset, 8); p.dialer.send(0, 8, 0); p.Settle() }
	deliver(0)
	p.acceptor.arm()
	assert.False(t, readable(), "an earlier completion makes no event")
	deliver(8)
	deliver(16)
	assert.True(t, readable())
	tag, _ := events.Next()
	events.Ack()
	assert.Equal(t, rdma.Tag(3), tag)
	_, more := events.Next()
	assert.False(t, more)
	assert.False(t, readable())
}

func TestOnIWARPOnlyAFenceMeansDelivery(t *testing.T) {
	p := clean(newPair(t, Options{IWARP: true}))
	p.acceptor.receive(0, 8)
	p.acceptor.receive(8, 8)
	p.acceptor.receive(16, 8)
	release := p.Hold()
	p.dialer.send(0, 8, rdma.SendSignalled)
	p.dialer.send(0, 0, rdma.SendSignalled|rdma.SendFence)
	assert.Len(t, p.dialer.poll(), 1)
	p.dialer.send(0, 8, rdma.SendSignalled)
	assert.Len(t, p.dialer.poll(), 1, "it overtakes the fence")
	release()
	p.Settle()
	assert.Len(t, p.dialer.poll(), 1)
	assert.Len(t, p.acceptor.poll(), 2)

	release = p.Hold()
	p.dialer.send(0, 8, rdma.SendSignalled)
	assert.Equal(t, []rdma.Completion{{ID: 1, Queue: 2}}, p.dialer.poll())
	p.dialer.Destroy()
	release()
	p.Settle()
	assert.Empty(t, p.acceptor.poll())
}

func TestBlackHole(t *testing.T) {
	for impatient, want := range map[bool][]rdma.Completion{false: {}, true: {{ID: 1, Status: rdma.RetryExceeded, Queue: 2}}} {
		p := clean(newPair(t, Options{BlackHole: true, Impatient: impatient}))
		p.acceptor.receive(0, FullSize)
		p.acceptor.receive(FullSize, FullSize)
		p.dialer.send(0, FullSize-1, 0)
		p.dialer.send(0, FullSize, rdma.SendSignalled)
		p.Settle()
		assert.Len(t, p.acceptor.poll(), 1)
		assert.Equal(t, want, p.dialer.poll())
	}
}

func TestSilentHostRejectsLater(t *testing.T) {
	p := clean(routedPair(t, Options{}))
	p.SetHost(host, Silent)
	require.NoError(t, p.dialer.id.Connect(nil))
	_, answered := p.m.Next()
	assert.False(t, answered)
	p.SetHost(host, Rejecting)
	assert.Error(t, p.expect(rdma.Rejected, 2).Err)
}

func TestFaults(t *testing.T) {
	p := clean(newPair(t, Options{}))
	p.Fail(Ports, 2)
	for _, want := range []error{nil, ErrInjected, nil} {
		_, err := p.Ports()
		assert.ErrorIs(t, err, want)
	}

	p.acceptor.Destroy()
	p.dialer.receive(0, 8)
	p.FailQueues()
	p.PortDown()
	for _, want := range []rdma.AsyncEvent{{Tag: 2, Err: ErrQueue}, {Port: 1, Err: ErrPortDown}} {
		e, _ := p.d.Async().Next()
		p.d.Async().Ack()
		assert.Equal(t, want, e)
	}
	assert.Equal(t, []rdma.Completion{{ID: 100, Status: rdma.Flushed, Queue: 2}}, p.dialer.poll())
	_, err := p.Ports()
	assert.ErrorIs(t, err, reason.ErrNoDevice)
}

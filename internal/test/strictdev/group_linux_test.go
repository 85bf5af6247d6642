package strictdev

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/rdma"
)

var page = uint32(os.Getpagesize())

// A hub is a group with 2 shared receives, 3 completions and a registered page.
// Its sender is wired to its member. The test takes the wire's steps.
type hub struct {
	*pair
	g              rdma.Group
	key            uint32
	sender, member end
}

func newHub(t *testing.T) *hub {
	h := &hub{pair: unmanagedPair(t, Options{SharedReceives: 2})}
	h.wire.run = func() {}
	h.g = must(h.d.NewGroup(rdma.GroupConfig{Tag: 9, Completions: 3, Receives: 2, Memory: 64 << 20}))
	h.key = must(h.g.Register(0, page))
	h.sender, h.member = h.join(0)
	return h
}

func (h *hub) join(receives int) (sender, member end) {
	id := h.attach(0)
	sender = h.newEnd(h.attach(0), 4)
	member = end{must(id.NewQueue(h.d, rdma.QueueConfig{Tag: 5, Sends: 4, Receives: receives, Group: h.g})), id}
	wireUp(h.t, sender, member)
	return sender, member
}

func (h *hub) batch(offset uint32) []rdma.Work {
	return []rdma.Work{{ID: uint64(offset), Offset: offset, Length: 8, Key: h.key}}
}

func (h *hub) share(offsets ...uint32) {
	for _, offset := range offsets {
		_, _ = h.g.Exchange(rdma.Batch{Receives: h.batch(offset)}, nil)
	}
}

func (h *hub) poll() []rdma.Completion {
	h.carry()
	done := make([]rdma.Completion, rdma.MaxBatch)
	return done[:must(h.g.Exchange(rdma.Batch{}, done))]
}

func (h *hub) finish() []Rule { h.carry(); return h.broken() }

func TestSendWaitsForSharedReceive(t *testing.T) {
	h := newHub(t)
	sender, member := h.join(1)
	must(member.Exchange(rdma.Batch{Receives: h.batch(64)}, nil))
	must(h.g.Exchange(rdma.Batch{Arm: true}, nil))
	h.sender.send(0, 1, 0)
	h.sender.send(0, 2, 0)
	sender.send(0, 3, 0)
	assert.Equal(t, []rdma.Completion{{ID: 64, Length: 3, Queue: member.Number()}}, h.poll())
	tag, _ := h.d.Completions().Next()
	h.d.Completions().Ack()
	assert.Equal(t, rdma.Tag(9), tag)
	h.share(8, 0)
	n := h.member.Number()
	assert.Equal(t, []rdma.Completion{{ID: 8, Length: 1, Queue: n}, {Length: 2, Queue: n}}, h.poll())
	assert.Equal(t, 1, h.Counters().NotReady)

	h.sender.send(0, 1, 0)
	h.carry()
	h.member.Destroy()
	h.carry()
	assert.Equal(t, rdma.RetryExceeded, h.sender.poll()[0].Status)
	assert.Equal(t, 4*8192+int(page), h.Registered())
	assert.Empty(t, h.finish())
	assert.Zero(t, h.Registered())
}

func TestSharedReceivesAreLost(t *testing.T) {
	for name, lose := range map[string]func(h *hub){
		"failed":    func(h *hub) { h.sender.send(0, 8, 0); h.step(); h.member.id.Disconnect() },
		"destroyed": func(h *hub) { h.sender.send(0, 8, 0); h.step(); h.member.Destroy() },
		"unpolled":  func(h *hub) { h.sender.send(0, 8, 0); h.carry(); h.member.Destroy() },
		"injected":  func(h *hub) { h.LoseSharedReceives(1) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t)
			sender, member := h.join(0)
			h.share(0, 8)
			lose(h)
			sender.send(0, 8, 0)
			assert.Equal(t, []rdma.Completion{{ID: 8, Length: 8, Queue: member.Number()}}, h.poll())
			h.share(0, 8)
			assert.Empty(t, h.finish())
		})
	}
}

func TestGroupViolationsAreCaught(t *testing.T) {
	for name, c := range map[string]struct {
		want Rule
		do   func(h *hub)
	}{
		"completions": {CompletionOverrun, func(h *hub) {
			for range 4 {
				must(h.member.Exchange(rdma.Batch{Sends: []rdma.Work{{}}}, nil))
			}
			h.member.id.Disconnect()
		}},
		"receives":      {SharedOverrun, func(h *hub) { h.share(0, 8, 16) }},
		"unregistered":  {OutsideRegion, func(h *hub) { h.share(page - 4) }},
		"key":           {WrongKey, func(h *hub) { must(h.g.Register(page, page)); h.share(page) }},
		"twice":         {PostedTwice, func(h *hub) { h.share(8); _, m := h.join(1); _, _ = m.Exchange(rdma.Batch{Receives: h.batch(4)}, nil) }},
		"changed":       {ReceiveChanged, func(h *hub) { h.share(0); h.g.Memory()[0]++ }},
		"part of page":  {Misuse, func(h *hub) { _, _ = h.g.Register(page, 8) }},
		"member polled": {Misuse, func(h *hub) { _, _ = h.member.Exchange(rdma.Batch{}, make([]rdma.Completion, 1)) }},
		"order":         {WrongOrder, func(h *hub) { h.g.Destroy() }},
		"late write":    {UseAfterDestroy, func(h *hub) { m := h.g.Memory(); h.member.Destroy(); h.g.Destroy(); m[0] = 0 }},
		"leak":          {Leak, func(h *hub) { _ = h.Finish(0) }},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t)
			c.do(h)
			assert.Equal(t, []Rule{c.want}, h.finish())
		})
	}
}

func TestGroupDoesNotAllocate(t *testing.T) {
	h := newHub(t)
	receive, done := rdma.Batch{Receives: h.batch(0)}, make([]rdma.Completion, 1)
	send := rdma.Batch{Sends: []rdma.Work{{Length: 8, Flags: rdma.SendSignalled}}}
	require.Zero(t, testing.AllocsPerRun(100, func() {
		must(h.sender.Exchange(send, done))
		h.carry()
		must(h.g.Exchange(receive, done))
		h.carry()
		must(h.g.Exchange(rdma.Batch{}, done))
		runtime.Gosched() // lets the wire's goroutines end, to be reused
	}))
	assert.Empty(t, h.finish())
}

//go:build rdmadevice

package rdmatest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/verbs"
)

// HideManager has the agent connect every link without rdma_cm.
func (*Agent) HideManager(None, *None) error {
	rdma.Substitute(withoutManager{verbs.Provider()})
	return nil
}

// startWithoutManager starts an agent that has the devices' nodes but not
// rdma_cm's, as in a container that was given only those.
func (m machine) startWithoutManager(t *testing.T) *peer {
	const hide = `mount -t tmpfs none /mnt && cp -a /dev/infiniband/uverbs* /mnt && mount --bind /mnt /dev/infiniband && exec "$0"`
	p := m.start(t, "unshare", "--mount", "sh", "-c", hide, self(t))
	require.NotContains(t, p.run("ls /dev/infiniband"), "rdma_cm")
	return p
}

func TestRoCEUnmanaged(t *testing.T) {
	a, b := guests(t)
	a, b = a.with(declared), b.with(declared)
	test := func(client, server *peer) {
		// Some links are private, and the rest share.
		all := client.upgradeMany(server, Endpoint{Address: server.listen()}, 10)
		all.exchange(100 << 10)
		require.Empty(client.t, client.run("rdma resource show cm_id state CONNECT"))
		converse(all.dialed[0], all.accepted[0])
		converse(all.accepted[9], all.dialed[9])
	}
	t.Run("Dialer", func(t *testing.T) { test(a.startWithoutManager(t), b.start(t)) })
	t.Run("Listener", func(t *testing.T) { test(a.start(t), b.startWithoutManager(t)) })
	t.Run("Both", func(t *testing.T) { test(a.startWithoutManager(t), b.startWithoutManager(t)) })
}

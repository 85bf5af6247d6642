package rdmaconn_test

import (
	"strings"
	"testing"

	"github.com/l5net/l5/internal/test/testenv"
)

// An honest peer may use each grant before the exchange that posted it has
// polled, any number of times in a row.
func TestPeerThatUsesCreditsAtOnce(t *testing.T) {
	fabric := install(t, roce)
	ln := listen(t, declared)
	m := newMock(t, fabric, ln)
	victim := m.commit(ln)
	testenv.Say(t, victim, "x") // it has taken in the probe after this

	const rounds = 20
	left, done := rounds, make(chan struct{})
	var useWindow func()
	useWindow = func() {
		for range m.peer.Window {
			m.send(data(0, "x"))
		}
		if left--; left > 0 {
			fabric.Preempt(useWindow)
		} else {
			close(done)
		}
	}
	fabric.Preempt(useWindow)
	testenv.Say(t, victim, "x")
	testenv.Await(t, done)
	testenv.Hear(t, victim, strings.Repeat("x", rounds*int(m.peer.Window)))
}

//go:build !linux

package l5net_test

import (
	"testing"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestOtherSystemsStayOnTCP(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	client := testenv.Dial(t, l5net.Dial, ln.Addr().String())
	server := testenv.Accept(t, ln)
	testenv.OnTCP(t, l5net.ErrUnsupported, client, server)
	testenv.Talk(t, client, server)
}

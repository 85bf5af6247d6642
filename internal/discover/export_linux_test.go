package discover

import (
	"context"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/l5net/l5/internal/handshake"
)

const (
	MaxUnread = maxUnread
	MaxSetUps = maxSetUps
)

// LongestTimeout is what a stall must outlast.
const LongestTimeout = max(claimTimeout+handshake.ClientTimeout+handshake.CommitGrace, handshake.ServerTimeout, handshake.HelloTimeout, remoteTimeout)

func DoorName(ln net.Listener) string { return doorName(ln) }

// IsSilent reports whether dials wait only briefly for a door of this process.
func IsSilent(door string) bool {
	s, _ := silences.Get(doorID{door, int32(os.Getpid())})
	return s.proven
}

// IsSilentRemotely is IsSilent for a door on another host.
func IsSilentRemotely(target netip.AddrPort) bool {
	s, _ := silences.Get(doorID{name: target.String()})
	return s.proven
}

// ForgetRemoteSilence is ForgetSilence for such a door.
func ForgetRemoteSilence(target netip.AddrPort) {
	silences.Put(doorID{name: target.String()}, silence{})
}

func KnockerOf(c *Config) Knocker { return c.knocker() }

// ForgetSilence keeps a test from inheriting a silence along with its port.
func ForgetSilence(door string) { silences.Put(doorID{door, int32(os.Getpid())}, silence{}) }

// DialAsRemote dials a loopback target as if it were on another host, past the Unix door.
func DialAsRemote(ctx context.Context, c *Config, target netip.AddrPort) (r handshake.Result, err error) {
	var k Knock
	d := net.Dialer{Control: func(_, _ string, socket syscall.RawConn) error {
		begun := &knock{config: c, target: target}
		if k, r.Reason = begun.knockThrough(ctx, c.knocker(), socket, loopback4); k == nil {
			begun.Withdraw()
		}
		return nil
	}}
	if r.Conn, err = d.DialContext(ctx, "tcp", target.String()); k != nil && err != nil {
		k.Withdraw()
	} else if k != nil {
		r = k.Upgrade(ctx, r.Conn, "tcp")
	}
	return r, err
}

// HostAnswers reports whether dials to target wait for its answer to a knock.
func HostAnswers(target netip.AddrPort) bool { return stateOfHost(target) == hostAnswers }

// ForgetHost keeps a test from inheriting what another has learnt of host.
func ForgetHost(host netip.Addr) { hosts.Put(host, hostRecord{}) }

// Refresh does for a door what a plain connection from another host would.
func Refresh(d Door) error { return d.(*door).refreshRemote() }

// BeginsContact is the step of a dial that has looked for a peering in vain. It
// reports whether the dial goes on to make one.
func BeginsContact(c *Config, socket syscall.RawConn, target netip.AddrPort) bool {
	k := knock{home: c.home(socket, target)}
	defer k.endContact()
	return k.otherContact(true) == nil && len(k.known) == 0
}

const HandOverTimeout = handOverTimeout

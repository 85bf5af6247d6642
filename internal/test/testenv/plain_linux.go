package testenv

import (
	"net"
	"syscall"

	"github.com/l5net/l5/internal/sys/sock"
)

// ListenPlain is Listen by package net.
func (p *Peer) ListenPlain(address string) { Ask[None](p.Child, "ListenPlain", address) }

// ListenPlain serves Peer.ListenPlain.
func (a *Agent) ListenPlain(address string, _ *None) (err error) {
	a.ln, err = net.Listen("tcp", address)
	return err
}

// DialPlain is Dial by package net.
func (p *Peer) DialPlain(address string) { Ask[Report](p.Child, "DialPlain", address) }

// DialPlain serves Peer.DialPlain.
func (a *Agent) DialPlain(address string, r *Report) error {
	c, err := net.Dial("tcp", address)
	return a.keep(c, err, r)
}

// SentOnTCP returns how many bytes the TCP socket of the newest connection has sent.
func (p *Peer) SentOnTCP() uint64 { return Ask[uint64](p.Child, "SentOnTCP", None{}) }

// SentOnTCP serves Peer.SentOnTCP.
func (a *Agent) SentOnTCP(_ None, sent *uint64) error {
	raw, err := a.conns[len(a.conns)-1].(syscall.Conn).SyscallConn()
	if err == nil {
		*sent, err = sock.Sent(raw)
	}
	return err
}

package testenv

import (
	"fmt"
	"io"
	"net"
	"time"

	"github.com/l5net/l5/l5net"
)

// EchoBytes has the peer answer one byte on each of its listener's connections.
func (p *Peer) EchoBytes() { Ask[None](p.Child, "EchoBytes", None{}) }

// EchoBytes serves Peer.EchoBytes.
func (a *Agent) EchoBytes(None, *None) error {
	go echoBytes(a.ln)
	return nil
}

// EchoOnSharedSocket is EchoBytes for two listeners that have one socket at address.
func (p *Peer) EchoOnSharedSocket(address string) { Ask[None](p.Child, "EchoOnSharedSocket", address) }

// EchoOnSharedSocket serves Peer.EchoOnSharedSocket.
func (a *Agent) EchoOnSharedSocket(address string, _ *None) error {
	first, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	file, err := first.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	second, err := net.FileListener(file)
	if err != nil {
		return err
	}
	go echoBytes(l5net.Wrap(first))
	go echoBytes(l5net.Wrap(second))
	return nil
}

func echoBytes(ln net.Listener) {
	for b := make([]byte, 1); ; {
		c, err := ln.Accept()
		if err != nil {
			return
		}
		if _, err := c.Read(b); err == nil {
			_, _ = c.Write(b)
		}
		_ = c.Close()
	}
}

// Dials are connections to a peer's EchoBytes, one after another.
type Dials struct {
	Address   string
	Count     int
	Plain     bool            // by package net
	Transport l5net.Transport // which each must get
}

// Time returns how long they took, with a round trip and a close for each.
func (p *Peer) Time(d Dials) time.Duration { return Ask[time.Duration](p.Child, "Time", d) }

// Time serves Peer.Time.
func (*Agent) Time(d Dials, took *time.Duration) error {
	dial, b, began := l5net.Dial, make([]byte, 1), time.Now()
	if d.Plain {
		dial = net.Dial
	}
	for range d.Count {
		c, err := dial("tcp", d.Address)
		if err != nil {
			return err
		}
		if _, err = c.Write(b); err == nil {
			_, err = io.ReadFull(c, b)
		}
		if info := l5net.Inspect(c); info.Transport != d.Transport {
			err = fmt.Errorf("a connection got %v", info)
		}
		if _ = c.Close(); err != nil {
			return err
		}
	}
	*took = time.Since(began)
	return nil
}

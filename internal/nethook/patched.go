//go:build l5patch

// This file compiles only against the patched package net. plain.go documents it.

package nethook

import "net"

const Patched = true

func OnDial(f DialFunc)                       { net.L5NetHooks.Dial = f }
func OnListen(f ListenFunc)                   { net.L5NetHooks.Listen = f }
func OnWriteBuffers(f WriteBuffersFunc)       { net.L5NetHooks.WriteBuffers = f }
func UnhookDialer(d *net.Dialer)              { net.L5NetUnhookDialer(d) }
func UnhookListenConfig(lc *net.ListenConfig) { net.L5NetUnhookListenConfig(lc) }
func Carrier(c net.Conn) net.Conn             { return net.L5NetCarrier(c) }

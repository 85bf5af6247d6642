package gocmd

import (
	"fmt"
	"strings"
)

// A taker is a library that takes file descriptors from package net's sockets.
// An upgraded connection's descriptor carries no data.
type taker struct {
	path   string // of a package, with those below it
	does   string
	breaks bool // it would fail, or keep l5net's dialers waiting; so TCP becomes the default
}

const (
	readsConns   = "which reads connections' descriptors itself"
	acceptsAlone = "which accepts from a listener's descriptor itself"
)

var takers = []taker{
	{"github.com/lesismal/nbio", readsConns, true},
	{"github.com/panjf2000/gnet", readsConns, true},
	{"github.com/xtaci/gaio", readsConns, true},
	{"github.com/mailru/easygo/netpoll", readsConns, true},
	{"github.com/smallnest/epoller", readsConns, true},
	{"github.com/cloudwego/netpoll", acceptsAlone, true},
	{"github.com/tidwall/evio", acceptsAlone, true},
	{"github.com/Allenxuxu/gev", acceptsAlone, true},
	{"github.com/cloudflare/tableflip", "which hands listeners over as usual, but an upgraded connection that is given to AddConn is reset when this process closes it", false},
}

func (t taker) isIn(packages map[string]bool) bool {
	for path := range packages {
		if path == t.path || strings.HasPrefix(path, t.path+"/") {
			return true
		}
	}
	return false
}

func (t taker) notice(program string) string {
	text := fmt.Sprintf("%s has %s, %s", program, t.path, t.does)
	if t.breaks {
		text += ". So all its connections stay on TCP. If none that could upgrade gets to that library, run it with L5NET_TRANSPORTS=shm,unix,rdma,tcp"
	}
	return text
}

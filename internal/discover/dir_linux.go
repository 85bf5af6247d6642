package discover

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
)

// This file is how a dialer finds the doors of other network namespaces, in the shared
// directory. Those with its target's address may be siblings, or belong to another
// network, or to a stranger: see mark_linux.go.

// Only a byte on the connection could tell a plain server from a translated address,
// so these reasons match both.
var (
	errNotInDir = reason.ErrPlainPeer.Because(fmt.Errorf(
		"no listener in L5NET_DIR has that address, so the server is plain or on another host, or %w, as with a cluster IP or a published port", reason.ErrRelayed))
	errNoneHasIt = reason.ErrRelayed.Because(fmt.Errorf(
		"a listener in L5NET_DIR has that address, but not the connection; or else it is in another network, and %w", reason.ErrPlainPeer))
)

// usesDir is false for a declared peer, whose hello needs no door.
func (k *knock) usesDir() bool {
	a := k.target.Addr()
	return k.config.Dir != "" && a.IsGlobalUnicast() && !k.config.Declares(a) && k.config.allowsLocal()
}

func (c *Config) allowsLocal() bool {
	return slices.ContainsFunc(c.Drivers, func(d handshake.Driver) bool { return d.Traits().Local })
}

// findDirDoors is findDoors for a target that has none in this namespace. If it has
// none in the directory either, k.noDoor says why.
func (k *knock) findDirDoors() (err error) {
	if k.doors, err = k.dialDirDoors(); err != nil {
		k.noDoor = err
		return errNoDoor
	}
	if _, err := localSource(k.zoned.Addr()); err == nil { // the doors are another network's
		k.closeDoors()
		return errNoDoor
	}
	return nil
}

// dialDirDoors connects to each of target's doors in the directory that is not peered.
func (k *knock) dialDirDoors() (doors []handshake.SideChannel, why error) {
	if isShunned, _ := shunned.Get(k.target); isShunned {
		return nil, errShunned
	}
	files, err := sock.Dir(k.config.Dir).Files(k.target)
	if err != nil {
		return nil, k.config.DirReason(err)
	}
	for _, file := range files {
		name := file.ID()
		if len(doors) == maxSiblings || k.announcedAt(name) {
			continue
		}
		switch socket, err := file.Dial(); {
		case err == nil:
			doors = append(doors, handshake.SideChannel{Conn: handshake.NewConn(socket), Door: name, File: &file})
		case errors.Is(err, syscall.EAGAIN):
			why = errFull
		case !errors.Is(err, syscall.ECONNREFUSED) && (!errors.Is(err, fs.ErrNotExist) || file.Exists()):
			why = k.config.DirReason(err)
		}
	}
	if doors != nil {
		return doors, nil
	}
	return nil, cmp.Or(why, errNotInDir)
}

func isThroughDir(p *peering.Peering) bool    { return p.File != nil }
func isInDir(door handshake.SideChannel) bool { return door.File != nil }

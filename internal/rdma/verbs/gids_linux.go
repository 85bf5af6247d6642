package verbs

import (
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
)

// A GID table can have gaps, and a thousand entries of a file each: too many to
// read again and again in the midst of handshakes. But the kernel gives a new GID
// the first free entry. So the whole table is read only for an address that is
// new, and otherwise the part that was in use and a little more.

// gidMargin is how many free entries in a row end that little more.
const gidMargin = 8

// A gidExtent is what has been learnt of one table.
type gidExtent struct {
	addresses map[netip.Prefix]bool // the host's, when all of it was read
	end       int                   // every entry from here on was free
}

var gidExtents = struct {
	sync.Mutex
	of map[string]gidExtent
}{of: map[string]gidExtent{}}

// gids returns the entries in use, on a host that has these addresses.
func (p sysfsPort) gids(addresses []hostAddress) (gids []gid) {
	gidExtents.Lock()
	defer gidExtents.Unlock()
	table := p.path("gids")
	extent, known := gidExtents.of[table]
	end := extent.end + gidMargin
	if !known || slices.ContainsFunc(addresses, func(a hostAddress) bool { return hasNeighbours(a.iface.Flags) && !extent.addresses[a.prefix] }) {
		end, extent = tableSize(table), gidExtent{addresses: make(map[netip.Prefix]bool, len(addresses))}
		for _, a := range addresses {
			extent.addresses[a.prefix] = true
		}
	}
	for index := 0; index < end; index++ {
		if value, ok := p.gidAt(index); ok {
			gids = append(gids, gid{index, value, p.read("gid_attrs", "ndevs", strconv.Itoa(index))})
			extent.end = max(extent.end, index+1)
			end = max(end, extent.end+gidMargin)
		}
	}
	gidExtents.of[table] = extent
	return gids
}

func tableSize(dir string) (size int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		index, _ := strconv.Atoi(entry.Name())
		size = max(size, index+1)
	}
	return size
}

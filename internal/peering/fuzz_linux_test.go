package peering

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FuzzTable runs both ends' steps in any order, while a third party writes to the
// table. Each step takes three bytes. Nothing may panic, hang or leak, and no end may
// open a slot twice. With no such write, the ends agree on every connection.
func FuzzTable(f *testing.F) {
	f.Add([]byte{0, 0, 0, 1, 0, 0, 2, 0, 0, 3, 0, 0, 3, 0, 0, 4, 0, 0, 0, 0, 0, 2, 0, 0})
	for place := range byte(24) {
		for _, value := range []byte{0, 1, 4, 5, 11, 255} {
			f.Add([]byte{0, 0, 0, 7, place, value, 1, 0, 0, 6, 0, 0, 2, 0, 0, 7, place, value, 0, 0, 0, 1, 1, 0, 3, 0, 0, 4, 0, 0, 5, 0, 0})
		}
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		p := newPair(t)
		var announced, open []*Slot
		var ports []int
		claims, honest := map[int]bool{}, true
		keep := func(s *Slot) {
			require.NotContains(t, indexes(open, s.end), s.index)
			open = append(open, s)
		}
		for port := 1; len(script) >= 3 && port < 100; port, script = port+1, script[3:] {
			pick := func(count int) int { return int(script[1]) % count }
			switch op := script[0] % 8; {
			case op == 0:
				if s, err := p.dialer.Announce(from(port), false); err == nil {
					announced, ports = append(announced, s), append(ports, port)
				}
			case op == 1 && len(ports) > 0:
				which := ports[pick(len(ports))]
				for _, a := range p.listener.Set.Find(from(which)) {
					if s, err := a.Claim(false); err == nil {
						keep(s)
						claims[which] = true
					}
				}
			case op == 2 && len(ports) > 0:
				i := pick(len(ports))
				won, _ := announced[i].Settle()
				if won {
					keep(announced[i])
				}
				require.True(t, !honest || won == claims[ports[i]])
				announced, ports = slices.Delete(announced, i, i+1), slices.Delete(ports, i, i+1)
			case op == 3 && len(open) > 0:
				i := pick(len(open))
				open[i].Abort()
				open = slices.Delete(open, i, i+1)
			case op == 4:
				Sweep()
			case op == 5:
				p.listener.Set.DeclineAll(errFull)
			case op == 6 && len(ports) > 0:
				announced[pick(len(ports))].Await(t.Context(), time.Now().Add(10*time.Microsecond))
			case op == 7:
				honest = false
				binary.NativeEndian.PutUint64(p.dialer.table[places[pick(len(places))]:], uint64(int8(script[2])))
			}
		}
	})
}

// places are the words that steer an end: the header's, and those of two records.
var places = []int{
	0, 128, 136, 144, 640, 768, 896, 904, 1408, 1536, 1664, 1672,
	4096, 7168, 7170, 7176, 7296, 7424, 7552, 8832, 10240, 10242, 10248, 10368,
}

func indexes(slots []*Slot, e end) (all []int) {
	for _, s := range slots {
		if s.end == e {
			all = append(all, s.index)
		}
	}
	return all
}

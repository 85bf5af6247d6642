package ss

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// maxName is how much of a process's name the kernel keeps.
const maxName = 15

// A filter passes what matches an item of each list that has any.
type filter struct {
	pids      []int
	processes []string
	ports     []uint16
}

func eachOf(add func(item string) error) func(list string) error {
	return func(list string) error {
		for item := range strings.SplitSeq(list, ",") {
			if item == "" {
				return errors.New("an item is empty")
			}
			if err := add(item); err != nil {
				return err
			}
		}
		return nil
	}
}

func (f *filter) addPID(item string) error {
	pid, err := strconv.ParseUint(item, 10, 31)
	if err != nil || pid == 0 {
		return fmt.Errorf("%q is not a process id", item)
	}
	f.pids = append(f.pids, int(pid))
	return nil
}

func (f *filter) addProcess(item string) error {
	f.processes = append(f.processes, item)
	return nil
}

func (f *filter) addPort(item string) error {
	port, err := strconv.ParseUint(item, 10, 16)
	if err != nil || port == 0 {
		return fmt.Errorf("%q is not a port", item)
	}
	f.ports = append(f.ports, uint16(port))
	return nil
}

// passesProcess takes a name as it is, as it is shown, or as it was before the kernel cut it short.
func (f *filter) passesProcess(pid int, name string) bool {
	return (f.pids == nil || slices.Contains(f.pids, pid)) &&
		(f.processes == nil || slices.ContainsFunc(f.processes, func(item string) bool {
			return item == strconv.Itoa(pid) || item[:min(len(item), maxName)] == name || item == escape(name)
		}))
}

func (f *filter) passesAddresses(local, remote netip.AddrPort) bool {
	return f.ports == nil || slices.Contains(f.ports, local.Port()) || slices.Contains(f.ports, remote.Port())
}

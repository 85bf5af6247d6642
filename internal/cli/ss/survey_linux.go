package ss

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"
)

var errNoMainThread = errors.New("its main thread has exited")

// A surveyor makes one report.
type surveyor struct {
	*Report
	filter  *filter
	memfds  memfdDevice
	sockets socketTable
	locked  patientReader
	seen    map[uint64]int   // who has each ledger, by inode: a child has its parent's between fork and exec
	spent   map[uint32]int64 // of each user's allowance
	denied  uint64           // processes
}

func survey(f *filter) (*Report, error) {
	memfds, err := findMemfdDevice()
	if err != nil {
		return nil, err
	}
	pids := slices.Compact(slices.Sorted(slices.Values(f.pids)))
	if pids == nil {
		if pids, err = allPIDs(); err != nil {
			return nil, err
		}
	}
	s := &surveyor{Report: newReport(), filter: f, memfds: memfds, seen: map[uint64]int{}, spent: map[uint32]int64{}}
	s.sockets.candidates, s.locked.wait = pids, time.Second
	missed := false
	for _, pid := range pids {
		switch err := s.addProcess(pid); {
		case err == nil:
		case errors.Is(err, fs.ErrPermission):
			s.denied++
		case !isGone(err):
			s.note(Unreadable, fmt.Sprintf("process %d could not be read: %v", pid, err))
		case f.pids != nil:
			missed = true
			s.note(NoProcess, fmt.Sprintf("there is no process %d to be seen", pid))
		}
	}
	if s.denied > 0 {
		s.note(Denied, "no permission to look into "+count(s.denied, "process", "processes")+
			": run l5 ss as the same user and group, or as root with CAP_SYS_PTRACE")
	}
	if f.pids == nil || missed {
		s.noteHidden()
	}
	s.sort()
	return s.Report, nil
}

func (s *surveyor) addProcess(pid int) error {
	p, err := openProcess(pid)
	if err != nil {
		return err
	}
	defer p.close()
	if !s.filter.passesProcess(pid, p.name) {
		return nil
	}
	if p.lostMainThread() {
		return errNoMainThread
	}
	ledgers, err := p.ledgers()
	if err != nil {
		if nothing, statErr := s.locked.search(p, "stat", holdsNothing); nothing || isGone(statErr) {
			return nil
		}
		return err
	}
	o := Owner{PID: pid, Process: escape(p.name)}
	if len(ledgers) == 0 {
		// A ledger can have come since the first look.
		if mapped, err := s.locked.search(p, "maps", hasSegment); errors.Is(err, errStuck) {
			return err
		} else if !mapped {
			return nil
		} else if ledgers, _ = p.ledgers(); len(ledgers) == 0 {
			s.noteOn(o, NoLedger, "it has l5net's shared memory but lists no connection: it has an older release, "+
				"had no file descriptor to spare, or has closed its last")
		}
	}
	if network, err := p.network(); err == nil {
		o.Network = &network
	}
	if len(ledgers) > maxLedgers {
		s.noteOn(o, Corrupt, fmt.Sprintf("it has more than %d ledgers, and the rest are left out", maxLedgers))
	}
	for _, fd := range ledgers[:min(len(ledgers), maxLedgers)] {
		s.addLedger(p, o, fd)
	}
	return nil
}

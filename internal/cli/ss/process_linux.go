package ss

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/sys/memfd"
)

// kernelThread is PF_KTHREAD, among the flags in a process's stat.
const kernelThread = 0x00200000

// A process is an open directory in /proc, so no later process with its id can take its place.
type process struct {
	dir  int
	name string // not escaped
}

// isGone reports whether err says that a process has exited, or has closed a descriptor.
func isGone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) }

func allPIDs() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	return numbersIn(dir)
}

// numbersIn closes dir, and returns its entries that are numbers, in order.
func numbersIn(dir *os.File) (numbers []int, err error) {
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func openProcess(pid int) (*process, error) {
	dir, err := unix.Open("/proc/"+strconv.Itoa(pid), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	p := &process{dir: dir}
	name, err := p.read("comm")
	if err != nil {
		p.close()
		return nil, err
	}
	p.name = strings.TrimSuffix(name, "\n")
	return p, nil
}

func (p *process) close() { _ = unix.Close(p.dir) }

func (p *process) open(name string) (*os.File, error) {
	fd, err := unix.Openat(p.dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (p *process) read(name string) (string, error) {
	file, err := p.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	return string(text), err
}

func descriptorPath(fd int) string { return "fd/" + strconv.Itoa(fd) }

// readLink returns no more of a link than tells those apart that matter here.
func readLink(dir int, path string) (string, error) {
	var target [64]byte
	n, err := unix.Readlinkat(dir, path, target[:])
	return string(target[:max(n, 0)]), err
}

// inodeIn returns the number in a link such as "socket:[1234]".
func inodeIn(target, kind string) (uint64, error) {
	number, ok := strings.CutPrefix(target, kind+":[")
	if !ok {
		return 0, strconv.ErrSyntax
	}
	return strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
}

// network returns the inode of p's network namespace.
func (p *process) network() (uint64, error) {
	target, err := readLink(p.dir, "ns/net")
	if err != nil {
		return 0, err
	}
	return inodeIn(target, "net")
}

// ledgers returns the descriptors that look like p's own ledgers, and stops at one too many.
func (p *process) ledgers() (found []int, err error) {
	dir, err := p.open("fd")
	if err != nil {
		return nil, err
	}
	all, err := numbersIn(dir)
	for _, fd := range all {
		switch target, err := readLink(p.dir, descriptorPath(fd)); {
		case errors.Is(err, unix.EACCES): // the directory's own permissions are looser
			return nil, err
		case target == memfdLink(ledger.Name) && p.writes(fd):
			if found = append(found, fd); len(found) > maxLedgers {
				return found, nil
			}
		}
	}
	return found, err
}

// writes tells a ledger's owner from another "l5 ss". The link has the descriptor's mode.
func (p *process) writes(fd int) bool {
	var st unix.Stat_t
	return unix.Fstatat(p.dir, descriptorPath(fd), &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IWUSR != 0
}

func (p *process) isLedger(fd int) bool {
	target, _ := readLink(p.dir, descriptorPath(fd))
	return target == memfdLink(ledger.Name)
}

func (p *process) user() uint32 {
	var st unix.Stat_t
	_ = unix.Fstat(p.dir, &st)
	return st.Uid
}

// lostMainThread reports whether p lives on without the thread whose files /proc shows.
func (p *process) lostMainThread() bool {
	const linksOfOneThread = 3
	var tasks unix.Stat_t
	_, err := readLink(p.dir, "ns/net")
	return isGone(err) && unix.Fstatat(p.dir, "task", &tasks, 0) == nil && tasks.Nlink > linksOfOneThread
}

// hasSegment looks in a process's maps for l5net's shared memory. Not every release keeps a descriptor for that.
func hasSegment(maps io.Reader) bool {
	suffix := " " + memfdLink(memfd.Name)
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		if strings.HasSuffix(lines.Text(), suffix) {
			return true
		}
	}
	return false
}

// holdsNothing looks in a process's stat for why it has no descriptor: it is the kernel's, or has exited.
func holdsNothing(stat io.Reader) bool {
	text, err := io.ReadAll(stat)
	const stateAt, flagsAt = 0, 6 // behind the name, which may have any byte
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) <= flagsAt {
		return isGone(err)
	}
	flags, _ := strconv.ParseUint(fields[flagsAt], 10, 64)
	return fields[stateAt] == "Z" || flags&kernelThread != 0
}

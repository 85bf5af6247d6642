package bench

import (
	"errors"
	"io"
	"net"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/memfd"
)

// The floor is what the memory can do: the bare ring, with both ends spinning.
// It has no lock, no deadline and no sleep, and only one goroutine may use it.
type floor struct {
	net.Conn // the Unix socket that passed the memory, for the other methods
	mem      []byte
	rx       ring.Reader
	tx       ring.Writer
}

const (
	floorHeader = 64 << 10
	floorRing   = 6 << 20 // more than link.MaxDepth can use up
	floorSize   = floorHeader + 2*floorRing
)

// floors counts the open ones: with several, a spinner has to yield.
var floors atomic.Int32

// A floorPool is the memory of one ring, in equal chunks that are always mapped.
type floorPool struct {
	mem  []byte
	free []ring.Chunk
}

func newFloorPool(mem []byte) *floorPool {
	p := &floorPool{mem: mem}
	for at := len(mem) - ring.MaxChunk; at >= 0; at -= ring.MaxChunk {
		p.Put(ring.ChunkAt(int64(at), ring.MaxChunk), 0)
	}
	return p
}

func (*floorPool) Plentiful() bool           { return true }
func (*floorPool) Ring()                     {}
func (*floorPool) Done(ring.Chunk, int, int) {}

func (p *floorPool) Open(c ring.Chunk, at, size int) []byte { return p.mem[c.Offset():][at : at+size] }

func (p *floorPool) Take(int) (c ring.Chunk, mem []byte) {
	c, p.free = p.free[len(p.free)-1], p.free[:len(p.free)-1]
	return c, p.Open(c, 0, c.Size())
}

func (p *floorPool) Put(c ring.Chunk, _ int) ring.Chunk {
	p.free = append(p.free, c)
	return ring.Home
}

func newFloor(c net.Conn, mem []byte, writes int) *floor {
	part := func(i int) (*ring.Control, *floorPool) {
		return ring.ControlAt(mem[i*ring.ControlSize:]), newFloorPool(mem[floorHeader+i*floorRing:][:floorRing])
	}
	floors.Add(1)
	return &floor{Conn: c, mem: mem, tx: ring.NewWriter(part(writes)), rx: ring.NewReader(part(1 - writes))}
}

// await spins until ready, and reports whether the peer is still there.
func (f *floor) await(ready func() bool) bool {
	for i := 1; !ready(); i++ {
		if f.rx.End() != 0 {
			return ready()
		}
		if floors.Load() > 1 {
			runtime.Gosched()
		}
		if i%(1<<20) == 0 && f.peerDied() {
			return false
		}
	}
	return true
}

func (f *floor) peerDied() (died bool) {
	if raw, err := f.Conn.(*net.UnixConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
			died = n == 0 && err == nil
		})
	}
	return died
}

func (f *floor) Read(p []byte) (int, error) {
	if !f.await(f.rx.Poll) {
		return 0, io.EOF
	}
	return f.rx.Read(p)
}

func (f *floor) Write(p []byte) (int, error) {
	for done := 0; ; {
		n, err := f.tx.Write(p[done:], link.MaxDepth)
		if done += n; done == len(p) || err != nil {
			return done, err
		}
		if !f.await(func() bool { return !f.tx.Blocked() }) {
			return done, io.ErrClosedPipe
		}
	}
}

func (f *floor) Close() error {
	f.tx.SetEnd(ring.Finished)
	memfd.Unmap(f.mem)
	floors.Add(-1)
	return f.Conn.Close()
}

type floorListener struct{ net.Listener }

func listenFloor(host string) (net.Listener, error) {
	ln, err := listenUnix(host)
	return floorListener{ln}, err
}

func (l floorListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	var mem []byte
	fd, err := memfd.Create(floorSize)
	if err == nil {
		defer unix.Close(fd)
		mem, err = memfd.Map(fd, 0, floorSize)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	// A dialer that has gone shows as EOF.
	_, _, _ = c.(*net.UnixConn).WriteMsgUnix([]byte{0}, unix.UnixRights(fd), nil)
	return newFloor(c, mem, 0), nil
}

func dialFloor(address string) (net.Conn, error) {
	c, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: address})
	if err != nil {
		return nil, err
	}
	mem, err := receiveFloor(c)
	if err != nil {
		c.Close()
		return nil, err
	}
	return newFloor(c, mem, 1), nil
}

func receiveFloor(c *net.UnixConn) ([]byte, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := c.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			defer unix.Close(fds[0])
			if err := memfd.Check(fds[0], floorSize); err != nil {
				return nil, err
			}
			return memfd.Map(fds[0], 0, floorSize)
		}
	}
	return nil, errors.New("the floor's memory did not arrive")
}

package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/l5net/l5/l5net"
)

// The control connection carries JSON. For each run the client sends these
// orders, and the server answers each with a report:
//
//	open   listen for Spec; reports the address
//	usage  reports the CPU used so far (sent as often as needed)
//	close  stop listening; reports what the handlers met
type order struct {
	Verb string
	Spec Spec
}

type report struct {
	Address  string
	CPU      CPU
	Holdings Holdings
	Error    string
}

// Holdings is what a server has beyond memory and descriptors.
type Holdings struct {
	LockedBytes int64
	Threads     int
}

// Serve serves control connections until ln fails.
func Serve(ln net.Listener) error {
	for {
		c, err := ln.Accept()
		if err != nil {
			return err
		}
		go serveControl(c)
	}
}

func serveControl(control net.Conn) {
	defer control.Close()
	host, _, _ := net.SplitHostPort(control.LocalAddr().String())
	stop := func() error { return nil }
	defer func() { _ = stop() }() // nobody is left to tell
	orders, reports := json.NewDecoder(control), json.NewEncoder(control)
	for {
		var o order
		if orders.Decode(&o) != nil {
			return
		}
		var r report
		var err error
		if o.Verb != "usage" {
			err, stop = stop(), func() error { return nil }
		}
		if o.Verb == "open" {
			r.Address, err = open(host, o.Spec, &stop)
		}
		if r.CPU = usedCPU(); err != nil {
			r.Error = err.Error()
		}
		r.Holdings = Holdings{l5net.Snapshot().LockedBytes, pprof.Lookup("threadcreate").Count()}
		if reports.Encode(r) != nil {
			return
		}
	}
}

func open(host string, s Spec, stop *func() error) (address string, err error) {
	w, t, err := s.resolve()
	if err != nil {
		return "", err
	}
	if w.Prepare != nil {
		w.Prepare()
	}
	runtime.GC() // so that no run pays for the one before
	ln, err := t.Listen(host)
	if err != nil {
		return "", err
	}
	served := make(chan error, 1)
	go func() { served <- w.Serve(ln, s) }()
	*stop = func() error {
		ln.Close()
		return <-served
	}
	return ln.Addr().String(), nil
}

// A Server is a client's control connection to one.
type Server struct {
	control net.Conn
	reports *json.Decoder
	process *process // if Spawn started it
}

const connectTimeout = 10 * time.Second

// Connect connects to the Serve at address.
func Connect(address string) (*Server, error) {
	c, err := net.DialTimeout("tcp", address, connectTimeout)
	if err != nil {
		return nil, err
	}
	s := &Server{control: c, reports: json.NewDecoder(c)}
	_ = c.SetDeadline(time.Now().Add(connectTimeout))
	if _, err := s.ask("usage", Spec{}); err != nil {
		c.Close()
		return nil, fmt.Errorf("%s is not an l5 bench server: %w", address, err)
	}
	return s, c.SetDeadline(time.Time{})
}

// Local reports whether the server seems to be on this host.
func (s *Server) Local() bool {
	near, _ := s.control.LocalAddr().(*net.TCPAddr)
	far, _ := s.control.RemoteAddr().(*net.TCPAddr)
	return far.IP.IsLoopback() || far.IP.Equal(near.IP)
}

// Close ends the control connection, and the process if Spawn started it.
func (s *Server) Close() error {
	err := s.control.Close()
	if s.process != nil {
		err = s.process.Close()
	}
	return err
}

func (s *Server) ask(verb string, spec Spec) (r report, err error) {
	if err = json.NewEncoder(s.control).Encode(order{verb, spec}); err == nil {
		err = s.reports.Decode(&r)
	}
	if err == nil && r.Error != "" {
		err = errors.New("the server says: " + r.Error)
	}
	return r, err
}

//go:build rdmadevice

package rdmatest

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/sys/child"
)

// launcherAddress is guest b's, on the link that has no RDMA device and that no
// test disrupts.
const launcherAddress = "198.51.100.2:7000"

// A command is a process to start. Both guests see the same files.
type command struct {
	Args []string
	Env  []string
}

// run runs c with socket as its standard input and output. It closes socket
// last, so that EOF at the other end means that the process is wholly gone.
func (c command) run(socket *os.File) {
	defer socket.Close()
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Env = append(os.Environ(), c.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = socket, socket, os.Stderr
	// Only a failure to start matters here. Some are killed, and the others' tests
	// see what they fail to do.
	if err := child.Run(cmd); cmd.Process == nil {
		log.Print(err)
	}
}

// A stdio is a process's standard input and output. The process must exit when
// its input ends.
type stdio interface {
	net.Conn
	CloseWrite() error
}

func launchHere(t *testing.T, c command) stdio {
	t.Helper()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	near := os.NewFile(uintptr(fds[0]), "near")
	defer near.Close()
	go c.run(os.NewFile(uintptr(fds[1]), "far"))
	conn, err := net.FileConn(near)
	require.NoError(t, err)
	return conn.(*net.UnixConn)
}

func launchInGuestB(t *testing.T, c command) stdio {
	t.Helper()
	var conn net.Conn
	eventually(t, "guest b's launcher", func() bool {
		var err error
		conn, err = net.DialTimeout("tcp", launcherAddress, patience)
		return err == nil
	})
	require.NoError(t, json.NewEncoder(conn).Encode(c))
	_, err := io.ReadFull(conn, make([]byte, 1))
	require.NoError(t, err)
	return conn.(*net.TCPConn)
}

// serveLauncher is guest b's half of launchInGuestB.
func serveLauncher() error {
	if os.Getenv("LAB_GUEST") != "b" {
		return errors.New("the launcher runs only in the lab's guest b")
	}
	ln, err := net.Listen("tcp", launcherAddress)
	if err != nil {
		return err
	}
	for {
		conn, err := ln.Accept()
		if err != nil {
			return err
		}
		var c command
		if err := json.NewDecoder(conn).Decode(&c); err != nil {
			return err
		}
		// The caller waits for this byte, so the decoder took none of the process's input.
		if _, err := conn.Write([]byte{0}); err != nil {
			return err
		}
		socket, err := conn.(*net.TCPConn).File()
		if err != nil {
			return err
		}
		conn.Close()
		go c.run(socket)
	}
}

//go:build !linux

package bench

import (
	"errors"
	"net"
)

var errNoFloor = errors.New("the floor needs Linux")

func listenFloor(string) (net.Listener, error) { return nil, errNoFloor }
func dialFloor(string) (net.Conn, error)       { return nil, errNoFloor }

package libraries_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
)

// serveRedis speaks enough of Redis's protocol for ECHO, until ln closes.
func serveRedis(ln net.Listener) {
	for {
		c, err := ln.Accept()
		if err != nil {
			return
		}
		go answerRedis(c)
	}
}

func answerRedis(c net.Conn) {
	defer c.Close()
	for r := bufio.NewReader(c); ; {
		words, err := readCommand(r)
		switch {
		case err != nil:
			return
		case len(words) == 2 && strings.EqualFold(words[0], "echo"):
			fmt.Fprintf(c, "$%d\r\n%s\r\n", len(words[1]), words[1])
		default:
			fmt.Fprint(c, "-ERR unknown command\r\n")
		}
	}
}

func readCommand(r *bufio.Reader) ([]string, error) {
	var count, size uint
	if _, err := fmt.Fscanf(r, "*%d\n", &count); err != nil {
		return nil, err
	}
	words := make([]string, count)
	for i := range words {
		if _, err := fmt.Fscanf(r, "$%d\n", &size); err != nil {
			return nil, err
		}
		line := make([]byte, size+2) // it ends with CRLF
		if _, err := io.ReadFull(r, line); err != nil {
			return nil, err
		}
		words[i] = string(line[:size])
	}
	return words, nil
}

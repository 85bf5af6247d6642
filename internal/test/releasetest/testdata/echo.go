// Echo is built inside the released tree. With an argument it dials that address, and
// otherwise it prints its own and accepts. It prints what carries each connection,
// and echoes it to its end.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"

	"github.com/l5net/l5/l5net"
)

func main() {
	next := func() (net.Conn, error) { return l5net.Dial("tcp", os.Args[1]) }
	if len(os.Args) == 1 {
		ln, err := l5net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(ln.Addr())
		next = ln.Accept
	}
	for range 3 {
		c, err := next()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(l5net.Inspect(c))
		if _, err := io.Copy(c, c); err != nil {
			log.Fatal(err)
		}
		c.Close()
	}
}

package nettest

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
)

func must(t *testing.T, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

func isEOF(err error) bool {
	return err == io.EOF //nolint:errorlint // Callers compare with ==, so a wrapped EOF is wrong.
}

// wantOpError wants a top-level *net.OpError for op that wraps cause.
func wantOpError(t *testing.T, what string, err error, op string, cause error) {
	t.Helper()
	opErr, ok := err.(*net.OpError) //nolint:errorlint // net/http asserts the type directly.
	if !ok || opErr.Op != op || !errors.Is(err, cause) {
		t.Fatalf("%s: got %v (%T), want a *net.OpError with Op %q that wraps %q", what, err, err, op, cause)
	}
	if errors.Is(cause, os.ErrDeadlineExceeded) && !opErr.Timeout() {
		t.Fatalf("%s: Timeout() is false for %v", what, err)
	}
}

// wantCause is for calls whose Op callers don't look at.
func wantCause(t *testing.T, what string, err, cause error) {
	t.Helper()
	if !errors.Is(err, cause) {
		t.Fatalf("%s: got %v, want an error that wraps %q", what, err, cause)
	}
}

func wantEOF(t *testing.T, c net.Conn) {
	t.Helper()
	if n, err := c.Read(make([]byte, 1)); n != 0 || !isEOF(err) {
		t.Fatalf("Read = (%d, %v), want (0, a bare io.EOF)", n, err)
	}
}

func wantReadError(t *testing.T, c net.Conn, cause error) {
	t.Helper()
	n, err := c.Read(make([]byte, 1))
	wantOpError(t, "Read", err, "read", cause)
	wantCount(t, "failed Read", n, 0)
}

func wantWriteError(t *testing.T, c net.Conn, p []byte, cause error) {
	t.Helper()
	n, err := c.Write(p)
	wantOpError(t, "Write", err, "write", cause)
	wantCount(t, "failed Write", n, 0)
}

func wantCount(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Fatalf("%s counted %d bytes, want %d", what, got, want)
	}
}

// wantPeerGone wants what follows a peer's clean close or death.
func wantPeerGone(t *testing.T, c net.Conn) {
	t.Helper()
	wantEOF(t, c)
	send(t, c, note)
	// The refusal of that first Write takes a round trip.
	var err error
	eventually(t, "Write to fail", func() bool {
		_, err = c.Write(note)
		return err != nil
	})
	wantOpError(t, "Write", err, "write", syscall.EPIPE)
	wantWriteError(t, c, nil, syscall.EPIPE)
	wantEOF(t, c)
}

//go:build linux && cgo

package verbs

import (
	"testing"
	"time"
)

func TestAnEventIsReadWhileADestroyWaitsForIt(t *testing.T) {
	var a connects
	a.afterAll(func() {
		read := make(chan bool, 1)
		go func() { read <- a.end(nil) }()
		select {
		case <-read:
		case <-time.After(time.Minute):
			t.Error("the event's reader waits for the destroy")
		}
	})
}

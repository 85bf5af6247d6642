package bench

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync/atomic"
)

// A Payload gives each message of one size its own bytes at no cost: message i
// is a window, moved along by i, on one run of noise that both ends can make.
type Payload struct {
	noise []byte
	size  int
}

const (
	windows    = 61 // how many messages pass before one repeats
	windowStep = 64 // keeps every window aligned to a cache line
)

var errWrongBytes = errors.New("wrong bytes arrived")

// lastPayload lets a run's connections share one, so that with many it is the
// transport that fills the caches and not the benchmark.
var lastPayload atomic.Pointer[Payload]

// NewPayload returns the messages of the given size.
func NewPayload(size int) Payload {
	if p := lastPayload.Load(); p != nil && p.size == size {
		return *p
	}
	noise := make([]byte, size+windows*windowStep)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	p := Payload{noise, size}
	lastPayload.Store(&p)
	return p
}

// Message returns message i. The caller must not change it.
func (p Payload) Message(i uint64) []byte { return p.noise[i%windows*windowStep:][:p.size] }

// Check returns an error unless got is message i.
func (p Payload) Check(i uint64, got []byte) error {
	if !bytes.Equal(got, p.Message(i)) {
		return errWrongBytes
	}
	return nil
}

package handshake

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/reason"
)

// ErrSetDisabled is the reason while this process has switched l5net off.
var ErrSetDisabled = reason.ErrDisabled.With("l5net is switched off by SetEnabled(false)")

var (
	setDisabled atomic.Bool
	switching   sync.Mutex // keeps the ledger in step with it
)

// SetEnabled is l5net.SetEnabled.
func SetEnabled(enabled bool) {
	switching.Lock()
	defer switching.Unlock()
	setDisabled.Store(!enabled)
	ledger.SetOff(!enabled)
}

// SwitchedOff returns the reason why no new connection may upgrade just now, or nil.
func (c *Config) SwitchedOff() error {
	if c.Off == nil && setDisabled.Load() {
		return ErrSetDisabled
	}
	return c.Off
}

// Refuses returns the reason with which a listener declines every dialer just now, or
// nil. own is its ServerConfig.Refusal.
func (c *Config) Refuses(own *atomic.Pointer[error]) error {
	if refusal := own.Load(); refusal != nil {
		return cmp.Or(c.SwitchedOff(), *refusal)
	}
	return c.SwitchedOff()
}

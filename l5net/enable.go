package l5net

import "github.com/l5net/l5/internal/handshake"

// SetEnabled switches l5net off, or on again, for the process's new connections.
// It may be called at any time, from any goroutine.
//
// While l5net is off, every dial and every listener, one that exists already too,
// gives plain TCP with the reason [ErrDisabled]. That holds in strict mode, and no
// invalid setting fails a call. Connections that are upgraded stay so until they close.
//
// L5NET_DISABLE=1 does the same from outside, and SetEnabled(true) does not undo it.
func SetEnabled(enabled bool) { handshake.SetEnabled(enabled) }

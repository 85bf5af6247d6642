//go:build !linux

package negotiate

import "github.com/l5net/l5/internal/link"

// With no driver, every plan has an obstacle.
func drivers(link.Options) []link.Driver { return nil }

//go:build !linux

package bench

import "time"

type alarm struct{}

func newAlarm() (*alarm, error)      { return new(alarm), nil }
func (*alarm) sleep(d time.Duration) { time.Sleep(d) }
func (*alarm) close()                {}

package bench

import "time"

// CPU is processor time that a process has used.
type CPU struct{ User, System time.Duration }

// Total returns user and system time together.
func (c CPU) Total() time.Duration { return c.User + c.System }

func (c CPU) minus(d CPU) CPU { return CPU{c.User - d.User, c.System - d.System} }
func (c CPU) plus(d CPU) CPU  { return CPU{c.User + d.User, c.System + d.System} }

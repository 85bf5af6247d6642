package budget

// Limit returns the units that there are, in use or not.
func (b *Budget) Limit() int64 { return b.limit() }

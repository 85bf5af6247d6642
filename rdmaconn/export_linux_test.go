package rdmaconn

// Forget does at once what a few seconds would: it forgets the host's ports, and
// the routes that failed.
func Forget() {
	forgetPorts()
	failures.mu.Lock()
	defer failures.mu.Unlock()
	clear(failures.since)
}

// Package stream is the net.Conn of every upgraded connection. It adds
// blocking, deadlines, half-close and TCP's error shapes to a link.Link.
//
// Every call has the same shape: check what would stop it, try the link, wait,
// and loop. A wait polls for a while, and then sleeps at its direction's bell.
// It may end early. The sleeper stores before it loads, and so do both who can
// wake it, so at each cross one of the two sees the other's store:
//
//	Close, SetDeadline          sleeper                       peer
//	store the change       ╲ ╱  store asleep
//	load asleep            ╱ ╲  load stop bits, deadline *
//	expire the bell * ──┐       set the bell's deadline *
//	                    │       Arm                      ╲ ╱  move bytes
//	* under sleepMu     │       load Ready               ╱ ╲  load whether armed
//	                    └─────▶ Wait at the bell ◀─────────── ring
//
// Each direction also has a local bell, which is a channel. It sleeps there if
// the link has no bell for it, and the link rings that one through wake.
package stream

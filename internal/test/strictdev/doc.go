// Package strictdev is an RDMA provider in memory, for tests. Software drivers
// forgive much that hardware does not; this one records each such thing as a
// Violation, and takes the liberties that hardware may take:
//
//   - Messages travel after the post has returned, and their bytes are placed
//     out of order.
//   - A send's place and memory are free only once a completion for it, or for
//     a later send, has been polled.
//   - Private data arrives padded, and one arm makes one event.
//   - On iWARP a send completes before it is delivered, and is lost if its
//     queue goes first. As on siw, it can complete ahead of an earlier fence.
//   - Queue numbers are reused at once, and repeat from device to device.
//   - A shared receive is lost if its queue fails while it is being filled, or
//     goes before its completion is polled. Its buffer can be posted again.
//   - A message to a queue that is not yet wired is not tried again.
//
// Profiles gives it the limits of real devices, and has it pin what they pin.
//
// Both ends of a connection are in one process, on one Fabric. Moving messages
// does not allocate, so a test can count its user's allocations. It needs Linux.
package strictdev

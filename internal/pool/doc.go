// Package pool is the memory behind the rings that go one way in a peering: a range
// of the shared file, which the writing process has as a Pool and the reading one as
// a View. Each maps a region of it only while that is in use, except for a small first one.
//
// Only the Pool knows which pages are in whose ring, and it counts them all in
// budget.Buffers. A page is in one of three states:
//
//	hole ── Take ──▶ in a ring ── Put ──▶ spare ── a period without use ──▶ hole
//	                     ▲──────── Take ───╯
//
// A reader does not say what it has read: a ring's chunks come back when its writer
// next looks at head. So the pool looks for the writers, at a few before it grows and
// at all of them once a period. That timer stops when nothing moves. A ring that still
// has unread bytes is then parked, and its reader frees each page as it passes it.
//
// Locks are taken in the order Writer, Pool.visiting, Pool.mu. A visit only tries
// a Writer's.
package pool

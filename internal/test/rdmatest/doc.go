// Package rdmatest holds the tests that need a real RDMA driver, behind the
// build tag rdmadevice. The script lab/run-tests builds and runs them.
//
// A test's name says what it needs:
//
//	TestHost...    one machine with an active port, real or emulated
//	TestGuests...  the lab's two guests, with either driver
//	TestRoCE...    two rxe guests
//	TestIWARP...   two siw guests
//
// None skips: without what it needs, a test fails.
package rdmatest

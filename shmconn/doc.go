// Package shmconn carries a connection's bytes through shared memory. Programs
// import package l5net instead: Driver, the only export here, is not for them.
//
// A connection is a slot of a peering, which supplies a ring each way and the bell.
// This package gives those TCP's endings, and its buffer sizes.
package shmconn

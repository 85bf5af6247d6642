// Package hostrdma is the host's RDMA stack, as far as this build has one.
//
// It is the only way to package verbs. So the build tag nordma, by dropping one
// import here, leaves out all of cgo.
package hostrdma

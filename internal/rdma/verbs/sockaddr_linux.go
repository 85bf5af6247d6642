package verbs

// #include <sys/socket.h>
import "C"

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

func toSockaddr(a netip.AddrPort) *C.struct_sockaddr {
	storage := unsafe.Pointer(new(C.struct_sockaddr_storage))
	if ip := a.Addr().Unmap(); ip.Is4() {
		*(*unix.RawSockaddrInet4)(storage) = unix.RawSockaddrInet4{Family: unix.AF_INET, Port: networkOrder(a.Port()), Addr: ip.As4()}
	} else {
		*(*unix.RawSockaddrInet6)(storage) = unix.RawSockaddrInet6{Family: unix.AF_INET6, Port: networkOrder(a.Port()), Addr: ip.As16()}
	}
	return (*C.struct_sockaddr)(storage)
}

func fromSockaddr(storage *C.struct_sockaddr_storage) netip.AddrPort {
	switch storage.ss_family {
	case unix.AF_INET:
		a := (*unix.RawSockaddrInet4)(unsafe.Pointer(storage))
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), networkOrder(a.Port))
	case unix.AF_INET6:
		a := (*unix.RawSockaddrInet6)(unsafe.Pointer(storage))
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), networkOrder(a.Port))
	}
	return netip.AddrPort{}
}

// networkOrder converts a TCP port in either direction.
func networkOrder(port uint16) uint16 {
	var b [2]byte
	binary.BigEndian.PutUint16(b[:], port)
	return binary.NativeEndian.Uint16(b[:])
}

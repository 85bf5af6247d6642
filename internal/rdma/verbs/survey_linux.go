package verbs

import (
	"errors"
	"slices"
	"strings"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
)

// A lack is an unmet need, and the way to meet it.
type lack struct{ problem, cure string }

func (l *lack) Error() string { return l.problem + ": " + l.cure }

// A library is a file to load, and Debian's package of it.
type library struct{ file, debian string }

var (
	verbsLibrary = library{"libibverbs.so.1", "libibverbs1"}
	cmLibrary    = library{"librdmacm.so.1", "librdmacm1"}
)

// Survey checks each thing that RDMA needs of this build and this host. It
// makes the checks of Ports, but goes on after a failure.
func Survey() []rdma.Finding {
	devices, err := listDevices()
	wirable := slices.ContainsFunc(devices, func(name string) bool { return !isRNIC(name) })

	var s survey
	if !s.note("build", "this build has cgo, and is linked dynamically", CheckBuild()) {
		s.pass("libibverbs", "another build")
		s.pass("librdmacm", "another build")
	} else {
		s.note("libibverbs", verbsLibrary.file+" loads", loadVerbs())
		if !s.note("librdmacm", cmLibrary.file+" loads", loadCM()) && wirable && loadVerbs() == nil {
			s.markDeclaredOnly("RoCE or InfiniBand")
		}
	}
	managed := s.note("rdma_ucm", "the module is loaded", checkManagerModule()) && s.node(managerNode)
	if !managed && wirable {
		s.markDeclaredOnly("RoCE or InfiniBand")
	}

	if err != nil {
		_, problem := reason.Explain(err)
		err = &lack{problem, "load the adapter's driver, or try Soft-RoCE: modprobe rdma_rxe && rdma link add rxe0 type rxe netdev eth0"}
	}
	if !s.note("device", strings.Join(devices, ", "), err) {
		for _, need := range []string{"ib_uverbs", "provider", "port", "address"} {
			s.pass(need, "a device")
		}
	}
	for _, device := range devices {
		s.device(device)
	}
	return s
}

type survey []rdma.Finding

// note records err, or else text, and reports whether the need is met.
func (s *survey) note(need, text string, err error) bool {
	f := rdma.Finding{Need: need, Text: text}
	if l, ok := errors.AsType[*lack](err); ok {
		f.Text, f.Cure = l.problem, l.cure
	} else if err != nil {
		_, f.Text = reason.Explain(err)
		f.Cure = "see dmesg, and whether a sandbox forbids the call"
	}
	*s = append(*s, f)
	return err == nil
}

// markDeclaredOnly says of the last finding that wiring without rdma_cm does not need it.
func (s *survey) markDeclaredOnly(what string) {
	f := &(*s)[len(*s)-1]
	f.Text += ", so only declared peers (L5NET_PEERS) can use " + what
	f.DeclaredOnly = true
}

func (s *survey) pass(need, first string) {
	*s = append(*s, rdma.Finding{Need: need, Text: "needs " + first, Unchecked: true})
}

func (s *survey) node(path string) bool {
	return s.note("access", path+" opens to read and write", checkNode(path))
}

func (s *survey) device(name string) {
	// libibverbs leaves out a device whose node is missing, provider or not.
	path, err := verbsNode(name)
	switch opens := s.note("ib_uverbs", name+" has a uverbs device", err) && s.node(path); {
	case !opens:
		s.pass("provider", "access to "+name)
	case loadVerbs() != nil:
		s.pass("provider", "libibverbs")
	default:
		driven, err := drivenDevices()
		if err == nil {
			err = checkProvider(name, driven)
		}
		s.note("provider", "libibverbs has one for "+name, err)
	}

	for _, port := range portsOf(name) {
		if !s.note("port", port.String()+" is active", port.checkState()) {
			s.pass("address", port.String()+" to be active")
			continue
		}
		s.addresses(port)
	}
}

func (s *survey) addresses(p sysfsPort) {
	var ports []rdma.Port
	addresses, err := hostAddresses()
	if err == nil {
		ports, err = p.ports(addresses, nil)
	}
	if err == nil && ports[0].Unmanaged != nil {
		s.note("address", "", ports[0].Unmanaged)
		s.markDeclaredOnly("it")
		return
	}
	var list []string
	for _, port := range ports {
		list = append(list, port.Address.String())
	}
	s.note("address", p.String()+" has "+strings.Join(list, ", "), err)
}

package gocmd

import (
	"go/build"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The go command's flags. Where they end, its packages begin.
var (
	valueFlags = strings.Fields(`asmflags buildmode compiler covermode coverpkg debug-actiongraph
		debug-runtime-trace debug-trace exec gccgoflags gcflags installsuffix ldflags mod modfile o overlay p pgo
		pkgdir tags toolexec
		bench benchtime blockprofile blockprofilerate count coverprofile cpu cpuprofile fuzz fuzzminimizetime
		fuzztime list memprofile memprofilerate mutexprofile mutexprofilefraction outputdir parallel run shuffle
		skip timeout trace vet`)
	switchFlags = strings.Fields(`a asan buildvcs cover json linkshared modcacherw msan n race trimpath v work x
		artifacts benchmem c failfast fullpath short h help`)

	// selectionFlags decide which packages and files a build has.
	selectionFlags = strings.Fields("asan cover covermode coverpkg mod modcacherw modfile msan overlay race tags")
)

// An invocation is a go command that builds programs.
type invocation struct {
	verb          string
	before, after []string // the arguments round the packages, without -overlay
	packages      []string
	flags         map[string]string // the last value of each known flag
}

// cutChdir removes -C, which comes just before or just after the verb.
func cutChdir(args []string) (dir string, rest []string) {
	for i, arg := range args[:min(len(args), 2)] {
		switch name, value, hasValue := splitFlag(arg); {
		case name != "C":
		case hasValue:
			return value, slices.Concat(args[:i], args[i+1:])
		case i+1 < len(args):
			return args[i+1], slices.Concat(args[:i], args[i+2:])
		}
	}
	return "", args
}

// splitFlag returns no name for an argument that is not a flag.
func splitFlag(arg string) (name, value string, hasValue bool) {
	if !strings.HasPrefix(arg, "-") {
		return "", "", false
	}
	if name, value, hasValue = strings.Cut(strings.TrimPrefix(arg[1:], "-"), "="); !hasValue {
		value = "true"
	}
	return strings.TrimPrefix(name, "test."), value, hasValue
}

// isOn reads the value of a switch, which is empty if that is not set.
func isOn(value string) bool {
	on, _ := strconv.ParseBool(value)
	return on
}

// parse reads args, which start with the verb, as the go command does. It leaves
// mistakes for that to report.
func parse(args []string) invocation {
	in := invocation{verb: args[0], flags: map[string]string{}}
	args, unknown := in.takeFlags(args[1:], &in.before)
	if len(args) > 0 && args[0] == "--" && in.verb != "test" {
		in.before, args = append(in.before, "--"), args[1:]
	}
	isPackage := func(i int) bool {
		switch in.verb {
		case "run": // one package, or its files
			return i == 0 || strings.HasSuffix(args[0], ".go") && strings.HasSuffix(args[i], ".go")
		case "test":
			return !unknown && !strings.HasPrefix(args[i], "-")
		}
		return true
	}
	n := 0
	for n < len(args) && isPackage(n) {
		n++
	}
	in.packages, args = args[:n], args[n:]
	if in.verb == "test" {
		args, _ = in.takeFlags(args, &in.after)
	}
	in.after = append(in.after, args...)
	return in
}

// takeFlags moves the flags at the start of args to kept, and says if one was unknown.
// "go test" gives such a flag to the test, with a value that may follow it.
func (in *invocation) takeFlags(args []string, kept *[]string) (rest []string, unknown bool) {
	for len(args) > 0 {
		name, value, hasValue := splitFlag(args[0])
		n, mayTakeNext := 1, !hasValue && len(args) > 1
		switch {
		case name == "" || name == "args":
			return args, unknown
		case slices.Contains(valueFlags, name) && mayTakeNext:
			n, in.flags[name] = 2, args[1]
		case slices.Contains(valueFlags, name) && !hasValue: // go reports the missing value
			return args, unknown
		case slices.Contains(valueFlags, name), slices.Contains(switchFlags, name):
			in.flags[name] = value
		default:
			if unknown = true; in.verb == "test" && mayTakeNext && !strings.HasPrefix(args[1], "-") {
				n = 2
			}
		}
		if name != "overlay" {
			*kept = append(*kept, args[:n]...)
		}
		args = args[n:]
	}
	return nil, unknown
}

// withDefaults returns the flags in force, given the variable GOFLAGS.
func (in *invocation) withDefaults(goflags string) map[string]string {
	flags := map[string]string{}
	for goflags = strings.TrimSpace(goflags); goflags != ""; goflags = strings.TrimSpace(goflags) {
		var arg string
		if quote := goflags[:1]; quote == `"` || quote == "'" {
			arg, goflags, _ = strings.Cut(goflags[1:], quote)
		} else {
			arg = strings.Fields(goflags)[0]
			goflags = goflags[len(arg):]
		}
		name, value, _ := splitFlag(arg)
		flags[name] = value
	}
	maps.Copy(flags, in.flags)
	return flags
}

// selection returns the flags that "go list" needs to see the same build.
func (in *invocation) selection() (args []string) {
	for _, name := range selectionFlags {
		if value, set := in.flags[name]; set {
			args = append(args, "-"+name+"="+value)
		}
	}
	return args
}

// byVersion reports whether the packages have the form PATH@VERSION, which ignores the current module.
func (in *invocation) byVersion() bool {
	return (in.verb == "install" || in.verb == "run") && slices.ContainsFunc(in.packages, func(arg string) bool {
		return strings.Contains(arg, "@") && !strings.HasSuffix(arg, ".go") && !build.IsLocalImport(arg) && !filepath.IsAbs(arg)
	})
}

// args returns the go command's arguments, with our overlay in place of the user's.
func (in *invocation) args(overlay string) []string {
	return slices.Concat([]string{in.verb, "-overlay=" + overlay}, in.before, in.packages, in.after)
}

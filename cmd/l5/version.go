package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/l5net/l5/internal/rdma/hostrdma"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// version says what this program was built from, and what it can speak.
func version(w io.Writer) {
	info := ownBuild()
	fmt.Fprintln(w, "l5:      ", release(info))
	fmt.Fprintln(w, "go:      ", runtime.Version())
	fmt.Fprintln(w, "platform:", runtime.GOOS+"/"+runtime.GOARCH)
	fmt.Fprintln(w, "cgo:     ", cgoSupport(info, hostrdma.CheckBuild()))
	fmt.Fprintf(w, "protocol: %d (oldest spoken: %d)\n", wire.Version, wire.MinVersion)
}

func ownBuild() *debug.BuildInfo {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info
	}
	return new(debug.BuildInfo)
}

func release(info *debug.BuildInfo) string {
	if v := info.Main.Version; v != "" && v != "(devel)" {
		return v
	}
	revision := setting(info, "vcs.revision")
	switch {
	case revision == "":
		return "unknown (built without version control information)"
	case setting(info, "vcs.modified") == "true":
		return revision + "+dirty"
	}
	return revision
}

func cgoSupport(info *debug.BuildInfo, noRDMA error) string {
	switch {
	case setting(info, "CGO_ENABLED") != "1":
		return "no, so no RDMA"
	case noRDMA != nil:
		_, why := reason.Explain(noRDMA)
		return "yes, but " + why
	}
	return "yes, so RDMA is built in"
}

func setting(info *debug.BuildInfo, key string) string {
	for _, s := range info.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

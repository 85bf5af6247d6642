package gocmd

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"strings"
)

// A stamp is a string in the program's data, which survives stripping. Package net
// fetches it from the library, so a program that has one has both.
const (
	stampSource = `package nethook

import _ "unsafe"

//go:linkname stamp
func stamp() string { return %q }
`
	stampUseSource = `package net

import _ "unsafe"
%s
//go:linkname l5netStamp %s.stamp
func l5netStamp() string

var l5netBuild = l5netStamp()
`
	tcpByDefaultSource = `package tcpbydefault

import _ %q
import %q

func init() { nethook.WhyTCP = %q }
`
	whyTCP = ", by default in a program with a library that takes descriptors"
)

// stampFrame is made at run time, so that l5 itself has no stamp.
var stampFrame = strings.Repeat("\xffl5 go", 2)

func stamp(release string) string { return stampFrame + release + stampFrame }

// Version says which l5net each of the programs has, and returns 1 if one has none.
func Version(files []string, stdout, stderr io.Writer) (status int) {
	for _, file := range files {
		text, has, err := describeProgram(file)
		if err != nil {
			fmt.Fprintf(stderr, "l5 version: %v\n", err)
		} else {
			fmt.Fprintf(stdout, "%s: %s\n", file, text)
		}
		if !has {
			status = 1
		}
	}
	return status
}

func describeProgram(file string) (text string, has bool, err error) {
	info, err := buildinfo.ReadFile(file)
	if err != nil {
		return "", false, err
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return "", false, err
	}
	if parts := bytes.SplitN(content, []byte(stampFrame), 3); len(parts) == 3 && len(parts[1]) < 256 {
		text = fmt.Sprintf("l5net %s, behind package net of %s", bytes.ToValidUTF8(parts[1], nil), info.GoVersion)
		if bytes.Contains(content, []byte(whyTCP)) {
			text += "; TCP" + whyTCP
		}
		return text, true, nil
	}
	for _, m := range append(info.Deps, &info.Main) {
		if m.Path == module {
			return fmt.Sprintf("l5net %s, only where the program calls it", m.Version), true, nil
		}
	}
	return "no l5net", false, nil
}

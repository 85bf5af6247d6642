package main

import (
	"archive/zip"
	"bytes"
	"path"
	"slices"
	"strings"
)

// moduleZip turns git's archive into the zip that Go would make of the same
// commit, so that both have one checksum. It has no entries for directories,
// links or nested modules.
func moduleZip(archive []byte, version string) ([]byte, error) {
	r, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	var nested []string
	for _, f := range r.File {
		if dir, name := path.Split(f.Name); dir != "" && name == "go.mod" {
			nested = append(nested, dir)
		}
	}
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range r.File {
		if !f.Mode().IsRegular() || slices.ContainsFunc(nested, func(dir string) bool { return strings.HasPrefix(f.Name, dir) }) {
			continue
		}
		f.Name = module + "@" + version + "/" + f.Name
		if err := w.Copy(f); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return out.Bytes(), err
}

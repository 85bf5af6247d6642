package gocmd

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// An overlay is the value of the go command's -overlay: the user's, with our changes on top.
type overlay struct {
	Replace map[string]string // an empty value removes the file

	scratch string
	changed map[string][]byte
}

// readOverlay starts from the file that the user named, if any.
func readOverlay(name, scratch string) (*overlay, error) {
	var users overlay
	if name != "" {
		text, err := os.ReadFile(name)
		if err == nil {
			err = json.Unmarshal(text, &users)
		}
		if err != nil {
			return nil, fmt.Errorf("reading -overlay: %w", err)
		}
	}
	o := &overlay{Replace: map[string]string{}, scratch: scratch, changed: map[string][]byte{}}
	for file, replacement := range users.Replace {
		file, err := filepath.Abs(file)
		if err != nil {
			return nil, err
		}
		o.Replace[file] = replacement
	}
	return o, nil
}

// read returns file as the user has it.
func (o *overlay) read(file string) ([]byte, error) {
	if replacement, ok := o.Replace[file]; ok {
		file = replacement
	}
	return os.ReadFile(file)
}

func (o *overlay) write(file string, content []byte) { o.changed[file] = content }
func (o *overlay) remove(file string)                { o.Replace[file] = "" }

// save writes the overlay for a build in which goroot stands for realRoot, and returns its name.
func (o *overlay) save(realRoot, goroot string) (string, error) {
	count := 0
	for file, content := range o.changed {
		count++
		o.Replace[file] = filepath.Join(o.scratch, strconv.Itoa(count)+"-"+filepath.Base(file))
		if err := os.WriteFile(o.Replace[file], content, 0o600); err != nil {
			return "", err
		}
	}
	moved := overlay{Replace: map[string]string{}}
	for file, replacement := range o.Replace {
		if within(file, realRoot) {
			file = goroot + strings.TrimPrefix(file, realRoot)
		}
		moved.Replace[file] = replacement
	}
	text, err := json.Marshal(moved)
	if err != nil {
		return "", err
	}
	name := filepath.Join(o.scratch, "overlay.json")
	return name, os.WriteFile(name, text, 0o600)
}

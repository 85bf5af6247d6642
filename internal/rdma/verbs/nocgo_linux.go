//go:build !cgo

package verbs

func loadVerbs() error { return absent() }

func loadCM() error { return absent() }

func drivenDevices() ([]string, error) { return nil, absent() }

//go:build !linux

package ss

import "errors"

func survey(*filter) (*Report, error) {
	return nil, errors.New("this command needs Linux: elsewhere no connection is upgraded")
}

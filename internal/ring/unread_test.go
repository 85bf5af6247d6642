package ring

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// A movingFile has a Control whose indices are given for each load.
type movingFile struct {
	t     *testing.T
	steps *[][3]uint64 // head, tail and cut; the last stays
}

func (f movingFile) ReadAt(p []byte, at int64) (int, error) {
	require.LessOrEqual(f.t, int(at)+len(p), ControlSize-homeSize, "home has payload")
	mem, step := make([]byte, ControlSize), (*f.steps)[0]
	c := ControlAt(mem)
	c.head.Store(step[0])
	c.tail.Store(step[1])
	c.cut.Store(step[2])
	if len(*f.steps) > 1 {
		*f.steps = (*f.steps)[1:]
	}
	return copy(p, mem[at:]), nil
}

func TestUnread(t *testing.T) {
	const far = 1 << 40
	for name, c := range map[string]struct {
		steps [][3]uint64
		want  uint64
		err   error
	}{
		"at rest":          {[][3]uint64{{3, 10}}, 7, nil},
		"cut":              {[][3]uint64{{3, 10, 5}}, 2, nil},
		"read beyond that": {[][3]uint64{{6, 10, 5}}, 0, nil},
		"both run ahead":   {[][3]uint64{{3, 10}, {far, far + 4}}, 4, nil},
		"head passes":      {[][3]uint64{{3, 10}, {3, 10}, {far, far}}, 0, nil},
		"tail behind":      {[][3]uint64{{10, 3}}, 0, ErrIndex},
		"tail too far":     {[][3]uint64{{3, far}}, 0, ErrIndex},
		"head goes back":   {[][3]uint64{{5, 10}, {3, 10}}, 0, ErrIndex},
	} {
		n, err := Unread(movingFile{t, &c.steps}, 0)
		require.ErrorIs(t, err, c.err, name)
		require.Equal(t, c.want, n, name)
	}
	_, err := Unread(bytes.NewReader(nil), 0)
	require.ErrorIs(t, err, io.EOF)
}

package reason

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// In the order of their values, which travel in the handshake.
var reasons = []Kind{
	ErrHandshake, ErrDisabled, ErrUnsupported, ErrPlainPeer, ErrNoAnswer, ErrUntrusted,
	ErrRelayed, ErrVersion, ErrNoCommonTransport, ErrLimit, ErrSystem, ErrUnknownConn,
	ErrNoCgo, ErrNoLibrary, ErrNoDevice, ErrNoPath, ErrNotLocal, ErrDirectory, ErrNotNeeded,
}

func TestEachReasonHasItsOwnValueAndText(t *testing.T) {
	require.Len(t, reasonTexts, len(reasons)+1)
	texts := map[string]bool{}
	for i, r := range reasons {
		require.EqualValues(t, i+1, r)
		require.Regexp(t, `^l5net: \w`, r.Error())
		texts[r.Error()] = true
	}
	require.Len(t, texts, len(reasons))
}

func TestAReasonMatchesOnlyItself(t *testing.T) {
	for _, r := range reasons {
		for _, err := range []error{r, r.With("x"), r.Because(io.EOF), fmt.Errorf("dial: %w", r.With("x"))} {
			for _, target := range reasons {
				require.Equal(t, r == target, errors.Is(err, target), "%v against %v", err, target)
			}
		}
	}
}

func TestBecauseKeepsTheCause(t *testing.T) {
	err := ErrHandshake.Because(ErrLimit.Because(io.EOF))
	require.EqualError(t, err, "l5net: the handshake failed: a limit was reached: EOF")
	require.ErrorIs(t, err, ErrLimit)
	require.ErrorIs(t, err, io.EOF)
}

func TestAnUnknownReasonIsAFailedHandshake(t *testing.T) {
	for _, r := range []Kind{0, Kind(len(reasonTexts)), 255} {
		require.EqualError(t, r, ErrHandshake.Error())
		require.ErrorIs(t, r.With("x"), ErrHandshake)
		require.ErrorIs(t, r.Because(io.EOF), ErrHandshake)
	}
}

func TestExplain(t *testing.T) {
	for _, c := range []struct {
		err    error
		kind   Kind
		detail string
	}{
		{ErrLimit, ErrLimit, ""},
		{ErrLimit.With("full"), ErrLimit, "full"},
		{fmt.Errorf("dial: %w", ErrRelayed.With("NAT")), ErrRelayed, "NAT"},
		{ErrHandshake.Because(ErrLimit), ErrHandshake, "a limit was reached"},
		{io.EOF, ErrSystem, "EOF"},
	} {
		kind, detail := Explain(c.err)
		require.Equal(t, c.kind, kind, c.err)
		require.Equal(t, c.detail, detail, c.err)
	}
}

func TestAsReasonAddsAKindOnlyWhereThereIsNone(t *testing.T) {
	limit := ErrLimit.With("full")
	require.Same(t, limit, ErrSystem.IfUnexplained(limit))
	require.ErrorIs(t, ErrSystem.IfUnexplained(io.EOF), ErrSystem)
	require.ErrorIs(t, ErrSystem.IfUnexplained(io.EOF), io.EOF)
}

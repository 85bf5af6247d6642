package wire

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALongReasonEndsAfterAWholeWord(t *testing.T) {
	for detail, want := range map[string]string{
		"just fits it":       "just fits it",
		"one two three four": "one two...",
		"a word ab ends":     "a word ab...",
		"a comma, and more":  "a comma...",
		"/one/very/long/one": "/one/very...",
		"ééééééééé":          "éééé...",
	} {
		require.Equal(t, want, Reason{Detail: detail}.Within(12).Detail)
	}
}

func TestEachMessageCutsAReasonCleanly(t *testing.T) {
	long := Reason{Kind: 1, Detail: strings.Repeat("süßwörter ", 40)}
	declined, err := ParseReason(long.Frame(KindDecline), KindDecline)
	require.NoError(t, err)
	skipped, _ := ParseSkipped(WithSkipped(Bare(KindDecline), 1, long), 1)
	rejected, err := ParseRejectData(long.RejectData())
	require.NoError(t, err)
	for _, got := range []Reason{declined, skipped, rejected} {
		require.Regexp(t, `^(süßwörter )+süßwörter\.\.\.$`, got.Detail)
	}
}

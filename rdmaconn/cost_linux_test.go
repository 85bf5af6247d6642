package rdmaconn_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/strictdev"
	"github.com/l5net/l5/internal/test/testenv"
)

func TestSmallWriteIsOnePost(t *testing.T) {
	inEachMode(t, func(t *testing.T, o strictdev.Options) {
		fabric := install(t, o)
		a, b := pair(t)
		before := fabric.Counters()
		const rounds = 100 // several windows, whose credits must all ride along
		for range rounds {
			testenv.Talk(t, a, b)
		}
		used := fabric.Counters().Since(before)
		assert.Equal(t, 2*rounds, used.PostingExchanges)
		assert.Equal(t, 2*rounds, used.Sends-used.Fences)
		assert.Equal(t, o.IWARP, used.Fences > 0)
		assert.LessOrEqual(t, used.Fences, 2*rounds)
		assert.Equal(t, min(o.Inline, 1)*2*rounds, used.Inlined)
	})
}

func TestMessagesDoNotAllocate(t *testing.T) { inEachMode(t, messagesDoNotAllocate) }

func messagesDoNotAllocate(t *testing.T, o strictdev.Options) {
	install(t, o)
	a, b := pair(t)
	for _, size := range []int{64, 10 << 10} {
		p := make([]byte, size)
		var failure error
		note := func(_ int, err error) {
			if err != nil {
				failure = err
			}
		}
		assert.Zero(t, testing.AllocsPerRun(300, func() {
			note(a.Write(p))
			note(io.ReadFull(b, p))
			note(b.Write(p))
			note(io.ReadFull(a, p))
		}), "%d bytes", size)
		require.NoError(t, failure)
	}
}

func TestLargeWriteIsBatched(t *testing.T) {
	fabric := install(t, roce)
	a, b := pair(t)
	fabric.Settle()
	before := fabric.Counters()
	// Whatever the buffers' size, this fits the credits at hand or a few more.
	sent := make([]byte, 64<<10)
	for i := range sent {
		sent[i] = byte(i % 251)
	}
	_, err := a.Write(sent)
	require.NoError(t, err)
	used := fabric.Counters().Since(before)
	assert.LessOrEqual(t, 2*used.PostingExchanges, used.Sends, "%+v", used)
	assert.LessOrEqual(t, 2*used.Signalled, used.Sends, "%+v", used)
	testenv.Hear(t, b, string(sent))
}

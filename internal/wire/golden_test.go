package wire

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Other releases read the bytes under testdata, so those files never change, and
// nothing regenerates them. v2 has only what differs in more than its version.

var goldens = []struct {
	name  string
	frame Frame
}{
	{"knock", knock.Frame()},
	{"claim", claim.Frame()},
	{"go", Bare(KindGo)},
	{"hello", hello.Frame()},
	{"offer", offer.Frame()},
	{"commit", Bare(KindCommit)},
	{"refuse", refusal.Frame(KindRefuse)},
	{"decline", refusal.Frame(KindDecline)},
	{"watch", Bare(KindWatch)},
	{"sync", Bare(KindSync)},
	{"hello-peerings", resuming.Frame()},
	{"claim-mark", Claim{Token: claim.Token, Mark: 200}.Frame()},
	{"resume", Bare(KindResume)},
}

func TestGoldenBytes(t *testing.T) {
	header := func(k PacketKind, flags uint8) []byte { return packetBytes(Packet{k, flags, 0, 0x01020304}) }
	encoded := map[string][]byte{
		"rdma-rendezvous":    rendezvous.Append(nil),
		"rdma-greeting":      greeting.Append(nil),
		"rdma-reject":        refusal.RejectData(),
		"rdma-header-data":   header(PacketData, FlagWhole),
		"rdma-header-credit": header(PacketCredit, 0),
		"rdma-header-probe":  header(PacketProbe, FlagWhole),
		"rdma-header-finish": header(PacketFinish, 0),
		"rdma-header-close":  header(PacketClose, FlagAbort),
	}
	relay, withDir, relaying := knock.Frame(), Hello{Source: knock.Source, Target: knock.Target, HasDir: true}, greeting
	relay.Kind, relaying.Relays = KindRelay, true
	encoded["relay"] = relay.Append(nil)
	encoded["hello-dir"] = withDir.Frame().Append(nil)
	encoded["meet"] = DirSocket{"l5net-0123456789abcdef.sock", Secret{1, 2}}.Frame().Append(nil)
	encoded["decline-passed"] = WithSkipped(refusal.Frame(KindDecline), 2, refusal).Append(nil)
	encoded["rdma-greeting-relays"] = relaying.Append(nil)
	encoded["rdma-wiring"] = wiring.Append(nil)
	for _, g := range goldens {
		encoded[g.name] = g.frame.Append(nil)
	}
	golden := map[string]string{}
	files, err := filepath.Glob("testdata/v[12]/*.hex")
	require.NoError(t, err)
	for _, file := range files {
		golden[strings.TrimSuffix(filepath.Base(file), ".hex")] = goldenHex(t, file)
	}
	require.Len(t, golden, len(encoded))
	magic := hex.EncodeToString([]byte(Magic))
	for name, got := range encoded {
		assert.Equal(t, strings.Replace(golden[name], magic+"01", magic+"02", 1), hex.EncodeToString(got), name)
	}
}

// goldenHex returns a file's digits, without its spaces and comments.
func goldenHex(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	var digits []string
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		digits = append(digits, strings.Fields(line)...)
	}
	return strings.Join(digits, "")
}

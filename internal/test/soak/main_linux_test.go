package soak

import (
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/l5net/l5/internal/test/testenv"
)

var seed = flag.Uint64("seed", 0, "chooses the faults; 0 is a new seed each time")

type none = testenv.None

// A Child has the methods of both kinds of process.
type Child struct {
	victim
	worker
}

func TestMain(m *testing.M) {
	testenv.ServeIfChild(&Child{})
	testenv.Main(m)
}

func random(t *testing.T) *rand.Rand {
	s := *seed
	if s == 0 {
		s = rand.Uint64()
	}
	t.Logf("-seed %d", s)
	return rand.New(rand.NewPCG(s, 0))
}

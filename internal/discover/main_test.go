package discover_test

import (
	"testing"

	"github.com/l5net/l5/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

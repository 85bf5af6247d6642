package l5net_test

import (
	"testing"

	"github.com/l5net/l5/internal/test/testenv"
)

const anyPort = "127.0.0.1:0"

func TestMain(m *testing.M) { testenv.Main(m) }

package l5net_test

import (
	"net"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

func TestOptionsCoverPackageNet(t *testing.T) {
	for ours, theirs := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[l5net.Dialer]():       reflect.TypeFor[net.Dialer](),
		reflect.TypeFor[l5net.ListenConfig](): reflect.TypeFor[net.ListenConfig](),
	} {
		for want := range theirs.Fields() {
			if want.IsExported() {
				got, ok := ours.FieldByName(want.Name)
				require.True(t, ok, "%v lacks %s", ours, want.Name)
				require.Equal(t, want.Type, got.Type, want.Name)
			}
		}
	}
}

func TestMultipathOptionIsKept(t *testing.T) {
	var d l5net.Dialer
	var lc l5net.ListenConfig
	for _, use := range []bool{true, false} {
		d.SetMultipathTCP(use)
		lc.SetMultipathTCP(use)
		require.Equal(t, use, d.MultipathTCP())
		require.Equal(t, use, lc.MultipathTCP())
	}
}

package child

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const roleVariable RoleVariable = "CHILD_TEST_ROLE"

func TestMain(m *testing.M) {
	switch roleVariable.Role() {
	case "echo":
		_, _ = io.Copy(Parent{}, Parent{})
	case "parent": // of a stopped child, which holds this process's output open
		cmd := roleVariable.Command("echo")
		cmd.Stderr = os.Stdout
		if p, err := Start(cmd); err != nil || p.Stop() != nil {
			os.Exit(1)
		}
	default:
		m.Run()
	}
}

func TestOutputOutlastsTheChild(t *testing.T) {
	p, err := Start(roleVariable.Command("echo"))
	require.NoError(t, err)
	defer p.Kill()
	_, err = io.WriteString(p, "hello")
	require.NoError(t, err)
	require.NoError(t, p.in.Close())
	require.NoError(t, p.Wait())
	got, err := io.ReadAll(p)
	require.NoError(t, err)
	require.Equal(t, "hello", string(got))
}

func TestAStoppedChildDiesWithItsParent(t *testing.T) {
	p, err := Start(roleVariable.Command("parent"))
	require.NoError(t, err)
	defer p.Kill()
	require.NoError(t, p.Wait())
	require.NoError(t, p.out.SetReadDeadline(time.Now().Add(30*time.Second)))
	_, err = io.ReadAll(p)
	require.NoError(t, err)
}

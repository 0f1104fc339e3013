package inventory

import (
	"testing"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/cmd/stockade/internal/wrapping"
	"stockade/supervisor"
)

func TestAKernelWithoutLandlockIsToldOf(t *testing.T) {
	defer func(real func() (int, error)) { landlockABI = real }(landlockABI)
	env := hostconfig.Env{Home: t.TempDir(), Lookup: func(string) (string, bool) { return "", false }}
	for abi, want := range []int{1, 0} {
		landlockABI = func() (int, error) { return abi, nil }
		warnings := 0
		r := Reader{
			Machine: func(s *supervisor.Store) wrapping.Machine { return wrapping.Machine{Env: env, Store: s} },
			Parse:   func([]string) (map[string][]string, []string, error) { return nil, nil, nil },
			Warn:    func(string) { warnings++ },
		}
		if _, err := r.begin(t.Context()); err != nil || warnings != want {
			t.Errorf("Landlock %d: %d warnings, want %d (%v)", abi, warnings, want, err)
		}
	}
}

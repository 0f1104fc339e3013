package boot

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestArgumentsAreThoseOfTheProcess(t *testing.T) {
	if got := arguments(); !slices.Equal(got, os.Args) {
		t.Errorf("got %q, want %q", got, os.Args)
	}
}

func TestALazyLineIsToldByOurFlagsAlone(t *testing.T) {
	for line, want := range map[string]bool{
		"stockade run --start lazy -- server":  true,
		"stockade run --start=lazy -- server":  true,
		"stockade run --start eager -- server": false,
		"stockade run -- server --start lazy":  false,
		"stockade run --name lazy --start":     false,
	} {
		if got := lazy(strings.Fields(line)); got != want {
			t.Errorf("%s: lazy = %v", line, got)
		}
	}
}

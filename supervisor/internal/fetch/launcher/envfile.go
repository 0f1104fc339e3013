package launcher

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/joho/godotenv"
)

const (
	maxEnvFile    = 256 << 10
	maxReferences = 256
)

// loadEnv reads --env-file. A server may have written the file, so it sets none
// of the variables that stockade itself acts on.
func (l *Line) loadEnv(file string) error {
	text, err := readFile(file)
	if err != nil {
		return fmt.Errorf("--env-file: %w", err)
	}
	if swells(text) {
		return fmt.Errorf("%q is too large for an environment: it may have %d $ signs, and %d KiB once they are expanded", file, maxReferences, maxEnvFile>>10)
	}
	values, err := godotenv.Unmarshal(text)
	if err != nil { // its message quotes the file
		return fmt.Errorf("%q is not made of NAME=VALUE lines", file)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !Steers(name) {
			l.Loaded = append(l.Loaded, name+"="+values[name])
		}
	}
	return nil
}

// Steers reports whether stockade itself may act on a variable.
func Steers(name string) bool {
	return listed("PATH HOME USER", name) || mentions(name, "PROXY CERT CA_BUNDLE CAINFO")
}

// swells reports whether the file would grow too large to parse. Each line such
// as A=$A$A doubles a value, so it first parses the text up to each reference,
// and up to the end of that reference's line.
func swells(text string) bool {
	if len(text) > maxEnvFile || strings.Count(text, "$") > maxReferences {
		return true
	}
	tooLarge := func(start string) bool {
		size := 0
		values, _ := godotenv.Unmarshal(start) // it returns what comes before a cut statement
		for _, value := range values {
			size += len(value)
		}
		return size > maxEnvFile
	}
	referring := false
	for i, c := range text {
		if c == '$' || referring && (c == '\n' || c == '\r') {
			if referring = c == '$'; tooLarge(text[:i]) {
				return true
			}
		}
	}
	return false
}

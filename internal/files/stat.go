package files

import "os"

// Present returns the error, if any, of looking at path itself. A dangling link is present.
func Present(path string) error {
	_, err := os.Lstat(path)
	return err
}

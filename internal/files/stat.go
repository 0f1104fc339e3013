package files

import "os"

// Present returns the error, if any, of looking at path itself. A dangling link is present.
func Present(path string) error {
	_, err := os.Lstat(path)
	return err
}

// Exists reports whether a path is [Present].
func Exists(path string) bool { return Present(path) == nil }

// Same reports whether two paths lead to one file.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

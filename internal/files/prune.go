package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Prune removes the oldest files of a folder that is only a cache, until it is within both bounds.
func Prune(dir string, maxCount int, maxBytes int64) {
	entries, _ := os.ReadDir(dir) // another process may be pruning too
	var all []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			all = append(all, info)
		}
	}
	slices.SortFunc(all, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, info := range all {
		if total += info.Size(); i >= maxCount || total > maxBytes {
			_ = os.Remove(filepath.Join(dir, info.Name()))
		}
	}
}

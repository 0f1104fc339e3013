package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
)

// TrustPath is where a sandbox with secrets has its certificate authorities. No system or image has that name.
const TrustPath = "/.stockade"

// substituteFiles offers to [Request.Substitute] the visible files in which people
// keep tokens: each that is shown by itself and, at the top of each folder that
// is shown, the .env files and the configs of hosts, git and shells.
func (b *builder) substituteFiles() error {
	if b.req.Substitute == nil {
		return nil
	}
	roots := slices.Concat([]string{b.Dir}, b.req.Read, b.req.Write, b.req.Named, b.req.Program)
	seen := map[string]bool{}
	for _, root := range slices.Compact(slices.Sorted(slices.Values(roots))) {
		for _, path := range tokenFiles(root, slices.Contains(b.req.Program, root)) {
			r := files.Resolve("/", path)
			if visible, _ := b.shows(r.Real); !visible || r.Err != nil || !r.Info.Mode().IsRegular() || seen[r.Real] {
				continue
			}
			seen[r.Real] = true
			source, err := b.req.Substitute(r.Real)
			if was := b.mounts[r.Real]; err == nil && source != "" {
				err = b.Add(r.Real, source)
				b.mounts[r.Real].Granted = was != nil && was.Granted
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func tokenFiles(root string, program bool) (paths []string) {
	const most = 200 // a server may have filled the folder
	entries, err := os.ReadDir(root)
	if err != nil && !program {
		return []string{root}
	}
	known := append(profiles.RunLater.Entries(), ".npmrc", "mcp.json")
	for _, entry := range entries {
		name := entry.Name()
		if (strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env")) && len(paths) < most || name == ".env" {
			paths = append(paths, filepath.Join(root, name))
		}
		for _, pattern := range known {
			if strings.HasPrefix(pattern+"/", name+"/") && !strings.HasSuffix(pattern, "/") {
				matches, _ := fs.Glob(os.DirFS(root), pattern) // the table's patterns are valid
				for _, match := range matches[:min(len(matches), most)] {
					paths = append(paths, filepath.Join(root, match))
				}
			}
		}
	}
	return paths
}

package layout

import (
	"fmt"
	"os"
	"strings"
)

// GuardDatabases makes a write fail where SQLite would commit it to a
// write-ahead log in scratch space. It takes an empty log for none, so a
// database that uses none works on. The file that stands in is made at empty.
func (l *Layout) GuardDatabases(empty string, warn func(path, why string)) error {
	for _, m := range l.Mounts() {
		log := m.Path + "-wal"
		beside := l.cover(log)
		if !m.Database || !m.Writable || !beside.Is(Memory) && !beside.Is(PrivateHome) {
			continue
		}
		if beside.Is(PrivateHome) {
			kept := beside.Source + strings.TrimPrefix(log, beside.Path)
			if info, err := os.Lstat(kept); err == nil && info.Size() > 0 {
				warn(m.Path, fmt.Sprintf("may lack rows that were committed to %q: to recover them, open a copy of each, side by side", kept))
			}
		}
		if err := os.WriteFile(empty, nil, 0o644); err != nil {
			return err
		}
		if err := l.Add(log, empty); err != nil {
			return err
		}
		l.mounts[log].Kind = Empty
	}
	return nil
}

package supervisor

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"stockade/internal/files"
	"stockade/supervisor/internal/snapshot"
)

func (s *Store) snapshotDir(name string) string {
	return filepath.Join(s.account.State, "snapshots", name)
}

// snapshot is keyed by all on our side that can change what the server lists.
func (l *launch) snapshot() *snapshot.Store {
	return snapshot.New(l.store.snapshotDir(l.name), l.ledger.SealingKey, func() []byte {
		t, s := l.target, l.spec
		facts, _ := json.Marshal([]any{ // texts and numbers always encode
			l.store.principal, t.Program.Identity, l.Command, t.Program.Argv, t.Package, l.stamps(),
			shown(s.Settings), s.Granted, s.Read, s.Write, l.plan.Dir, l.plan.PrivateHome,
		})
		if l.remote != nil { // another key may be another account's
			facts = fmt.Append(facts, l.remote.Endpoint.URL, l.remote.Endpoint.Header)
		}
		return facts
	})
}

// stamps changes with the runtime, with the files that the arguments name, and
// with the first few thousand files of a program that was not fetched.
func (l *launch) stamps() (stamps []string) {
	const most = 2000
	if l.remote != nil {
		return nil
	}
	stamp := func(path string) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			stamps = append(stamps, fmt.Sprint(path, info.Size(), info.ModTime().UnixNano()))
		}
	}
	stamp(l.plan.Path)
	for _, path := range l.plan.Named {
		if !files.WithinAny(path, l.spec.Write) { // or it is the server's data
			stamp(path)
		}
	}
	if t := l.target; t.Tree != nil && files.Within(t.Program.Entry, files.Real(t.Tree.Files)) {
		return stamps
	}
	roots, _ := l.target.Program.Files()
	for _, root := range roots {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // what cannot be read is not run either
			switch {
			case err != nil, len(stamps) > most:
				return fs.SkipAll
			case entry.Name() == "node_modules":
				stamp(filepath.Join(path, ".package-lock.json"))
				return fs.SkipDir
			case entry.Name() == ".git", entry.Name() == "__pycache__":
				return fs.SkipDir
			}
			stamp(path)
			return nil
		})
	}
	return stamps
}

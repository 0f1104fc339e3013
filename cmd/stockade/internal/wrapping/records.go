package wrapping

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/internal/files"
)

const recordVersion = 1

// A record says which entry a name was given to. It outlives unwrap, so that the
// next wrap finds the entry's pins and private HOME again. Unwrap works without
// it too, and can then differ from the original in spelling alone.
type record struct {
	Version  int                 `json:"version"`
	File     string              `json:"file"` // with its links followed
	Project  string              `json:"project,omitempty"`
	Key      string              `json:"entry"`
	Spelling hostconfig.Spelling `json:"spelling"`
	Tools    []string            `json:"tools,omitempty"`   // as enrolled, for the wrap of a later neighbour
	Secrets  []string            `json:"secrets,omitempty"` // the variables for which it has had a --secret
}

func (r record) id() entryID { return entryID{r.File, r.Project, r.Key} }

// spellingFor withholds the spelling from a copy of the entry in another format.
func (r record) spellingFor(s *Server) hostconfig.Spelling {
	if real := realPath(s.File); real != r.File && filepath.Ext(real) != filepath.Ext(r.File) {
		return hostconfig.Spelling{}
	}
	return r.Spelling
}

func (m Machine) recordDir() string { return filepath.Join(m.Store.State(), "wrapped") }

// records returns the records by name.
func (m Machine) records() (map[string]record, error) {
	files, err := os.ReadDir(m.recordDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	records := map[string]record{}
	for _, file := range files {
		name, ok := strings.CutSuffix(file.Name(), ".json")
		if !ok {
			continue
		}
		var r record
		path := filepath.Join(m.recordDir(), file.Name())
		data, err := os.ReadFile(path)
		if err != nil || json.Unmarshal(data, &r) != nil || r.Version != recordVersion {
			return nil, fmt.Errorf("%s is damaged, or from a newer stockade: delete it, which loses only how one entry was spelled", path)
		}
		records[name] = r
	}
	return records, nil
}

// Lock makes the commands that edit configs take turns, since each chooses names
// from what the last has left. It calls waiting if it has to wait.
func (m Machine) Lock(waiting func()) (io.Closer, error) {
	f, err := os.OpenFile(filepath.Join(m.Store.State(), "wrap.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		waiting()
		err = unix.Flock(int(f.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", f.Name(), err), f.Close())
	}
	return f, nil
}

// Reserve records the names that the plan gives, before anything is stored
// under them.
func (s *Survey) Reserve() error {
	if err := os.MkdirAll(s.machine.recordDir(), 0o700); err != nil {
		return err
	}
	for _, server := range s.Planned() {
		if server.Status != Unwrapped {
			continue
		}
		r := record{Version: recordVersion, File: realPath(server.File), Project: server.Project, Key: server.Key, Spelling: server.Entry.Spelling()}
		if !server.Stdio {
			r.Spelling = server.change.Spelling
		}
		if server.Trial != nil {
			r.Tools = server.Trial.Tools
		}
		if err := s.machine.writeRecord(server.Name, r); err != nil {
			return err
		}
	}
	return nil
}

func (m Machine) writeRecord(name string, r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return files.Replace(filepath.Join(m.recordDir(), name+".json"), data, 0o600)
}

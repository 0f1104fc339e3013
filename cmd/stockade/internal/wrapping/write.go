package wrapping

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"stockade/cmd/stockade/internal/document"
	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/internal/files"
)

const keptBackups = 10 // of each file

// A Written is a file that was changed.
type Written struct {
	File   string `json:"file"`
	Backup string `json:"backup"`
}

// Write makes the planned changes, file by file, and brings the statuses up to
// date. A file that fails joins the faults, and its entries leave the plan.
func (s *Survey) Write() []Written {
	written, planned := []Written{}, s.Planned()
	for _, file := range s.files {
		servers := slices.DeleteFunc(slices.Clone(planned), func(server *Server) bool { return server.Entry.File != file })
		if len(servers) == 0 {
			continue
		}
		var changes []hostconfig.Change
		for _, server := range servers {
			changes = append(changes, *server.change)
		}
		backup, err := "", s.machine.noteUndone(servers)
		if err == nil {
			backup, err = s.machine.rewrite(file, changes)
		}
		if err != nil {
			s.Faults = append(s.Faults, Fault{File: file.Path, Error: err.Error()})
		} else {
			written = append(written, Written{file.Path, backup})
		}
		for _, server := range servers {
			if err != nil {
				server.change, server.Before, server.After = nil, nil, nil
				continue
			}
			now := s.machine.judge(server.change.After())
			server.Status, server.Reason = now.Status, now.Reason
			if err := s.machine.recordSecrets(server, now); err != nil {
				s.Faults = append(s.Faults, Fault{File: s.machine.recordDir(), Error: err.Error()})
			}
		}
	}
	return written
}

// rewrite replaces the file that the path leads to, so that a link stays a link.
func (m Machine) rewrite(file *hostconfig.File, changes []hostconfig.Change) (backup string, err error) {
	data, err := file.Apply(changes)
	if err != nil {
		return "", err
	}
	real := realPath(file.Path)
	info, err := os.Stat(real)
	if err != nil {
		return "", err
	}
	next, err := renameio.NewPendingFile(real, renameio.WithTempDir(filepath.Dir(real)), renameio.WithStaticPermissions(info.Mode().Perm()))
	if err != nil {
		return "", fmt.Errorf("its folder cannot be written, so edit the file's source by hand: %w", err)
	}
	defer next.Cleanup() //nolint:errcheck // after the rename there is nothing to clean
	owner, mode := info.Sys().(*syscall.Stat_t), info.Mode()
	// A group that the user is not in, as sudo leaves one, may go if it has no other rights than everyone.
	onlyIdleGroup := int(owner.Uid) == os.Getuid() && mode>>3&7 == mode&7
	if next.Chown(int(owner.Uid), int(owner.Gid)) != nil && !onlyIdleGroup {
		return "", errors.New("it would lose its owner or group, which is not yours: chown it, or edit it by hand")
	}
	if _, err := next.Write(data); err != nil {
		return "", err
	}
	// Synced before the last look, so that only a rename follows that.
	if err := next.Sync(); err != nil {
		return "", err
	}
	if backup, err = m.backUp(real, file.Bytes); err != nil {
		return "", fmt.Errorf("it could not be backed up: %w", err)
	}
	if now, err := files.ReadRegular(os.OpenFile, real, document.MaxSize); err != nil || !bytes.Equal(now, file.Bytes) {
		return "", errors.New("something else changed it meanwhile: close its host, and run this again")
	}
	return backup, next.CloseAtomicallyReplace()
}

// backUp keeps copies in the state folder: a config holds secrets, and one left
// beside it could be committed, or read by a server that was granted the project.
func (m Machine) backUp(path string, data []byte) (string, error) {
	dir := filepath.Join(m.Store.State(), "backups", fmt.Sprintf("%.4x", sha256.Sum256([]byte(path))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	older, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, old := range older[:max(0, len(older)-keptBackups+1)] {
		_ = os.Remove(filepath.Join(dir, old.Name())) // one too many does no harm
	}
	backup := filepath.Join(dir, time.Now().UTC().Format("20060102-150405.000")+filepath.Ext(path))
	return backup, files.Replace(backup, data, 0o600)
}

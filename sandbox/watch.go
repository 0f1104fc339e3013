package sandbox

import (
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"stockade/sandbox/internal/layout"
)

// Writable grants are scanned again at most this often, and for at most this
// share of the time. inotify would use up the watches that the IDE needs.
const (
	minScanInterval = 2 * time.Second
	idlePerScan     = 200
	maxAlerts       = 20 // per scan
)

func (plan *Plan) alert(kind, path, what string) {
	if plan.Alert != nil {
		plan.Alert(Alert{kind, path, fmt.Sprintf("%q %s", path, what)})
	}
}

func (plan *Plan) skipped(path, why string) { plan.alert(AlertGrantSkipped, path, why) }

// watchRunLater raises an alert for each file that runs later and that no mount
// protects. The function that it returns takes a last look, and stops it.
func watchRunLater(files *layout.Layout, alert func(kind, path, what string)) (stop func() error) {
	stopped := make(chan struct{})
	scan := func() {
		paths, outgrown := files.NewRunLater()
		for _, root := range outgrown {
			alert(AlertRunLater, root, fmt.Sprintf("has grown to over %d folders while the server could write there, "+
				"so git hooks and MCP configs that appear in the deepest go unnoticed: look for them, and grant less", layout.MaxFolders))
		}
		unnamed := map[string]int{} // by mount, so that removing the named files does not clear the alert
		for i, path := range paths {
			if i >= maxAlerts {
				unnamed[files.MountOf(filepath.Dir(path))]++
				continue
			}
			alert(AlertRunLater, path, "appeared or changed while the server could write there, and runs later outside the sandbox: "+
				"read it unless it is yours; a restart of the server makes it read-only")
		}
		for dir, n := range unnamed {
			alert(AlertRunLater, dir, fmt.Sprintf("holds more new or changed files that run later outside the sandbox (%d): look at its git hooks and MCP configs", n))
		}
	}
	var watcher sync.WaitGroup
	if files.HasWritableFolder() {
		watcher.Go(func() {
			defer scan()
			for wait := minScanInterval; ; {
				select {
				case <-stopped:
					return
				case <-time.After(wait):
				}
				began := time.Now()
				scan()
				wait = max(minScanInterval, idlePerScan*time.Since(began))
			}
		})
	}
	return func() error {
		close(stopped)
		watcher.Wait()
		return nil
	}
}

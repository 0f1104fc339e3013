package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/program"
)

const maxSavedData = 256 << 20

// keepSavedData gives a server the file that it saved in its own package while it
// ran unwrapped. That is a copy: it must not write where npx runs code from.
func (l *launch) keepSavedData() error {
	home := l.store.account.Home
	saves := profiles.SavesInPackage(l.spec.Profile.Choice, profiles.Launch{Package: l.spec.Profile.Package, Home: home, Dir: l.target.Dir()})
	if len(saves.Names) == 0 || l.plan.Image != nil || l.spec.Settings.Backend == profiles.BackendNone {
		return nil
	}
	names := saves.Names
	if value := l.spec.Granted[saves.Variable]; saves.InPackage(value) {
		names = []string{value}
		l.plan.Env = append(slices.DeleteFunc(slices.Clone(l.plan.Env), func(pair string) bool { return pair == saves.Variable+"="+value }),
			saves.Variable+"="+filepath.Join(home, filepath.Base(value)))
	} else if value != filepath.Join(home, names[0]) {
		return nil
	}
	source := l.lastSaved(saves.Folder, names)
	if source == "" || l.plan.PrivateHome == "" || files.Within(l.plan.PrivateHome, l.store.principalsDir()) { // the data is this user's alone
		return nil
	}
	hostile, err := sandbox.Writable(l.store.account.History())
	if err != nil {
		return err
	}
	if program.Writable(source, home, hostile) {
		l.store.stderr.Say(fmt.Sprintf("%s: a server could have planted %q, so it is not copied: if it is yours, give its full path in %s", l.name, source, saves.Variable))
		return nil
	}
	copied, err := appendOnce(l.plan.PrivateHome, filepath.Base(names[0]), source)
	if err != nil {
		return fmt.Errorf("copying what the server saved before it was wrapped: %w", err)
	} else if copied {
		l.store.stderr.Say(fmt.Sprintf("%s: copied %q to its private HOME, where it saves from now on", l.name, source))
	}
	return nil
}

// lastSaved returns the newest of these files in any copy of the package that the line could have run.
func (l *launch) lastSaved(folder string, names []string) (newest string) {
	request := l.target.Request
	cache := files.Abs(cmp.Or(request.Getenv("npm_config_cache"), request.Getenv("NPM_CONFIG_CACHE"), "~/.npm"), request.Home, request.Dir)
	var projects []string
	for dir, pattern := range map[string]string{cache: "_npx/*", request.Home: ".cache/pnpm/dlx/*/*"} {
		found, _ := fs.Glob(os.DirFS(dir), pattern) // only a bad pattern fails
		for _, name := range found {
			projects = append(projects, filepath.Join(dir, name))
		}
	}
	for _, bin := range append(filepath.SplitList(request.Getenv("PATH")), filepath.Dir(request.Argv[0])) {
		projects = append(projects, filepath.Join(bin, "../lib")) // a global installation
	}
	if project, _, ok := strings.Cut(l.target.Program.Entry, "/node_modules/"); ok && l.target.Tree == nil {
		projects = []string{project}
	}
	var last time.Time
	for _, project := range projects {
		for _, name := range names {
			file := filepath.Join(project, "node_modules", folder, name)
			if info, err := os.Stat(file); err == nil && filepath.IsAbs(file) && info.ModTime().After(last) {
				newest, last = file, info.ModTime()
			}
		}
	}
	return newest
}

// appendOnce adds the lines of source to a file in a private HOME, so that what the
// server has saved there since is kept too. A mark keeps deleted lines from coming back.
func appendOnce(home, name, source string) (copied bool, err error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return false, err
	}
	root, err := os.OpenRoot(home) // the server may have left links there
	if err != nil {
		return false, err
	}
	defer root.Close()
	mark := "." + name + ".copied"
	if err := root.Mkdir(mark, 0o700); errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() {
		if err != nil {
			_ = root.Remove(mark) // the next start tries again
		}
	}()
	data, err := files.ReadRegular(os.OpenFile, source, maxSavedData)
	if err != nil {
		return false, err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return false, err
	}
	_, err = file.Write(append([]byte("\n"), data...))
	return true, errors.Join(err, file.Close())
}

package launcher

import (
	"encoding/csv"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"stockade/internal/files"
	"stockade/sandbox"
)

// volume reads -v: [SOURCE:]TARGET[:OPTIONS].
func (l *Line) volume(text string) error {
	parts := strings.Split(text, ":")
	if len(parts) == 1 {
		return l.bind(sandbox.Bind{At: text, Unnamed: true})
	} else if len(parts) > 3 || parts[0] == "" {
		return fmt.Errorf("%q is not SOURCE:TARGET, with options or without", text)
	}
	b := sandbox.Bind{At: parts[1], Volume: parts[0]}
	if isPath(parts[0]) || parts[0] == "~" {
		b = sandbox.Bind{At: parts[1], Source: parts[0], Create: true}
	}
	for _, option := range strings.FieldsFunc(strings.Join(parts[2:], ""), func(c rune) bool { return c == ',' }) {
		if b.ReadOnly = b.ReadOnly || option == "ro"; !listed("ro rw z Z U cached delegated consistent rprivate private", option) {
			return fmt.Errorf("stockade cannot honour the option %q: %w", option, ErrNeedsEngine)
		}
	}
	return l.bind(b)
}

// mount reads --mount, which is one record of CSV.
func (l *Line) mount(text string) error {
	fields, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil {
		return fmt.Errorf("%q is not a list of KEY=VALUE", text)
	}
	var b sandbox.Bind
	kind, source := "volume", ""
	for _, field := range fields {
		switch key, value, valued := strings.Cut(field, "="); strings.ToLower(key) {
		case "type":
			kind = strings.ToLower(value)
		case "src", "source":
			source = value
		case "dst", "destination", "target":
			b.At = value
		case "ro", "readonly":
			if b.ReadOnly, err = strconv.ParseBool(value); !valued {
				b.ReadOnly = true
			} else if err != nil {
				return fmt.Errorf("%s is true or false", key)
			}
		case "consistency", "relabel", "tmpfs-size", "tmpfs-mode":
		default:
			return fmt.Errorf("stockade cannot honour the option %q: %w", key, ErrNeedsEngine)
		}
	}
	switch {
	case kind == "bind" && source != "":
		b.Source = source
	case kind == "volume":
		b.Volume, b.Unnamed = source, source == ""
	case kind != "tmpfs":
		return fmt.Errorf("give type=bind with a source, type=volume or type=tmpfs, and not %q", text)
	}
	return l.bind(b)
}

func (l *Line) bind(b sandbox.Bind) error {
	switch {
	case !path.IsAbs(b.At):
		return fmt.Errorf("%q is not an absolute path in the image", b.At)
	case b.Volume != "" && (!madeOf(b.Volume, "_.-") || !madeOf(b.Volume[:1], "") || len(b.Volume) > 255):
		return fmt.Errorf("%q is not the name of a volume: for a folder, give a path that starts with / or ./", b.Volume)
	case b.Source != "":
		b.Source = l.abs(b.Source)
		if err := l.checkSource(b.Source); err != nil {
			return err
		}
		if b.ReadOnly {
			l.Run.set("read", b.Source)
		} else {
			l.Run.set("write", b.Source)
		}
	}
	b.At = path.Clean(b.At)
	l.Run.Binds = append(l.Run.Binds, b)
	return nil
}

// checkSource refuses what would give a server the machine.
func (l *Line) checkSource(source string) error {
	for _, path := range []string{source, files.Real(source)} {
		if l.holdsEngine(path) {
			return fmt.Errorf("%q is, or holds, a container engine's socket, which would give the server the whole machine: %w", source, ErrNeedsEngine)
		} else if files.Within(path, "/dev") && !files.Within(path, "/dev/shm") && path != "/dev/null" {
			return fmt.Errorf("stockade cannot mount the device %q: %w", source, ErrNeedsEngine)
		}
	}
	return nil
}

// holdsEngine reports whether a path is an engine's socket, or the folder of one.
func (l *Line) holdsEngine(path string) bool {
	for pattern := range strings.FieldsSeq("/run /run/user /run/user/* /run/podman /run/user/*/podman /run/containerd /run/docker /run/crio") {
		if matches, _ := filepath.Match(pattern, strings.TrimPrefix(path, "/var")); matches {
			return true
		}
	}
	for name := range strings.FieldsSeq("docker.sock docker.raw.sock podman.sock containerd.sock crio.sock buildkitd.sock") {
		if filepath.Base(path) == name || files.Exists(filepath.Join(path, name)) {
			return true
		}
	}
	return slices.ContainsFunc([]string{"DOCKER_HOST", "CONTAINER_HOST"}, func(variable string) bool {
		socket, local := strings.CutPrefix(l.Request.Getenv(variable), "unix://")
		return local && (path == socket || path == filepath.Dir(socket))
	})
}

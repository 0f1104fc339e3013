package image

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"

	"stockade/internal/files"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
)

// A Process is what Docker would start.
type Process struct {
	Argv, Env []string
	Dir       string
	UID, GID  int
}

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// ProcessOf lays a line over its image's configuration. No error quotes the image.
func ProcessOf(line *launcher.Line, tree *trees.Tree) (*Process, error) {
	run, config := line.Run, tree.Image
	entrypoint, args := config.Entrypoint, line.Args
	if run.Entrypoint != nil {
		entrypoint = run.Entrypoint
	} else if len(args) == 0 {
		args = config.Cmd
	}
	if slices.Equal(entrypoint, []string{""}) {
		entrypoint = nil
	}
	p := &Process{Argv: slices.Concat(entrypoint, args), Dir: path.Join("/", cmp.Or(run.Dir, config.WorkingDir))}
	if len(p.Argv) == 0 {
		return nil, errors.New("the image has no command of its own: give one after its name")
	} else if err := checkPath(p.Dir); err != nil {
		return nil, fmt.Errorf("the working folder in the image: %w", err)
	}
	who, err := user.GetExecUser(cmp.Or(run.User, config.User), &user.ExecUser{Home: "/"}, read(tree.Files, "/etc/passwd"), read(tree.Files, "/etc/group"))
	if err != nil {
		return nil, errors.New("the image has no such user or group as it is to run as: give numbers, as in -u 1000:1000")
	}
	p.UID, p.GID = who.Uid, who.Gid
	values := map[string]int{} // where each name stands in Env
	for _, variable := range slices.Concat([]string{"PATH=" + defaultPath, "HOME=" + cmp.Or(who.Home, "/"), "HOSTNAME=stockade"}, config.Env, line.Loaded) {
		name, _, valued := strings.Cut(variable, "=")
		if i, set := values[name]; valued && set {
			p.Env[i] = variable
		} else if valued {
			values[name], p.Env = len(p.Env), append(p.Env, variable)
		}
	}
	return p, nil
}

// read returns a file as the image's links lead to it. A missing one is empty.
func read(root, name string) io.Reader {
	var content []byte
	if path, err := securejoin.SecureJoin(root, name); err == nil {
		content, _ = files.ReadRegular(os.OpenFile, path, 1<<20)
	}
	return bytes.NewReader(content)
}

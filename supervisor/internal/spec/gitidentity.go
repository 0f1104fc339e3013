package spec

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stockade/internal/files"
	"stockade/sandbox"
	"stockade/supervisor/internal/program"
)

// maxRepositories bounds the runs of git at one start.
const maxRepositories = 32

// WithGitIdentity completes a plan that is about to start, so that a server that
// sleeps costs no run of git. A granted variable wins.
func (s Spec) WithGitIdentity(plan sandbox.Plan) sandbox.Plan {
	if s.identity != nil {
		plan.Env = VariablesOf(s.identity().List(), plan.Env).List()
	}
	return plan
}

// gitIdentity returns the variables that give the user's name and address to
// git in the repositories that the server may write. Variables outrank a
// repository's own settings, so there are none unless all repositories agree.
func (r *resolver) gitIdentity() Variables {
	repositories := repositoriesIn(r.Write, r.facts.Target.Dir())
	if len(repositories) == 0 || len(repositories) > maxRepositories {
		return nil
	}
	git := r.Account.trustedGit(program.SystemPath+":"+r.Host["PATH"], r.writable())
	if git == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second) // an included file may be a FIFO
	defer cancel()
	identity := r.identityIn(ctx, git, repositories[0])
	for _, other := range repositories[1:] {
		if !maps.Equal(identity, r.identityIn(ctx, git, other)) {
			return nil
		}
	}
	return identity
}

// repositoriesIn finds the work trees that are a grant, lie directly in one, or
// lie in one and hold dir.
func repositoriesIn(grants []string, dir string) []string {
	var folders []string
	for ; dir != "/" && files.WithinAny(dir, grants); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	for _, grant := range grants {
		if folders = append(folders, grant); isWorkTree(grant) {
			continue
		}
		entries, _ := os.ReadDir(grant) // it may be a file
		for _, e := range entries {
			if e.IsDir() && e.Name()[0] != '.' {
				folders = append(folders, filepath.Join(grant, e.Name()))
			}
		}
	}
	slices.Sort(folders)
	return slices.DeleteFunc(slices.Compact(folders), func(folder string) bool { return !isWorkTree(folder) })
}

func isWorkTree(dir string) bool { return files.Exists(filepath.Join(dir, ".git")) }

// trustedGit returns the first git on a path that no server can have written,
// since we run it outside any sandbox.
func (a Account) trustedGit(path string, writable []string) string {
	hostile, err := sandbox.Writable(a.History())
	if err != nil {
		return "" // and the start fails for it
	}
	hostile = append(hostile, writable...)
	for _, dir := range filepath.SplitList(path) {
		if git, err := exec.LookPath(filepath.Join(dir, "git")); err == nil && filepath.IsAbs(git) && !program.Writable(git, a.Home, hostile) {
			return git
		}
	}
	return ""
}

// identityIn asks git, since it alone reads includes as git does. Reading its
// settings runs nothing that they name. A repository with includes of its own gets
// none: by conditions on them, a server could spell out a hidden file's URLs.
func (r *resolver) identityIn(ctx context.Context, git, repository string) Variables {
	cmd := exec.CommandContext(ctx, git, "-C", repository, "config", "--null", "--show-scope", "--get-regexp", `^(user|author|committer)\.(name|email)$|^include`)
	cmd.Env = []string{"HOME=" + r.Account.Home}
	for name, value := range r.Host {
		if name == "XDG_CONFIG_HOME" || strings.HasPrefix(name, "GIT_CONFIG_") {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	config := map[string]string{}
	for fields := strings.Split(shortOutput(cmd), "\x00"); len(fields) > 1; fields = fields[2:] {
		key, value, _ := strings.Cut(fields[1], "\n")
		if scope := fields[0]; strings.HasPrefix(key, "include") && (scope == "local" || scope == "worktree") {
			clear(config)
			break
		}
		config[key] = value
	}
	const longest = 1024
	identity := Variables{}
	for _, role := range []string{"author", "committer"} {
		for field, fallback := range map[string]string{"name": "", "email": r.Host["EMAIL"]} {
			name := strings.ToUpper("git_" + role + "_" + field)
			if value := cmp.Or(r.Host[name], config[role+"."+field], config["user."+field], fallback); value != "" && len(value) <= longest {
				identity[name] = value
			}
		}
	}
	return identity
}

// shortOutput returns "" if there is none or too much. A commit then says itself what it lacks.
func shortOutput(cmd *exec.Cmd) string {
	const most = 64 << 10
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		return ""
	}
	output, _ := io.ReadAll(io.LimitReader(stdout, most))
	if _ = stdout.Close(); cmd.Wait() != nil || len(output) == most {
		return ""
	}
	return string(output)
}

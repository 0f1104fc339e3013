package sandbox

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"

	"stockade/sandbox/internal/layout"
	"stockade/sandbox/internal/pid1"
)

// user is who the program is inside: as outside, but for an image's.
func (plan *Plan) user() pid1.User {
	if plan.Image != nil {
		return pid1.User{UID: plan.Image.UID, GID: plan.Image.GID, Root: layout.ImagePath}
	}
	return pid1.User{UID: os.Geteuid(), GID: os.Getegid()}
}

// programEnv returns the environment of a confined program.
func programEnv(plan *Plan) []string {
	env := withoutProxy(plan.Image.under(plan.Env))
	// tar gives files back to their owners if it is root, who here may not.
	if plan.user().UID == 0 && lookupEnv(env, "TAR_OPTIONS") == "" {
		env = slices.Insert(env, 0, "TAR_OPTIONS=--no-same-owner")
	}
	return env
}

// pidsToSkip keeps a start under gVisor clear of the pids of the one before, which
// a pid file may still name. gVisor always counts from 1 and cannot be told
// otherwise, so starts take turns in a few ranges. A link in the private HOME
// holds the last turn; a server that changes it harms only itself.
func pidsToSkip(privateHome string) int {
	const link, turns, first, width = ".stockade-turn", 4, 16, 32
	turn := rand.Uint64N(turns) //nolint:gosec // it guards nothing
	if home, err := os.OpenRoot(privateHome); err == nil {
		defer home.Close()
		text, _ := home.Readlink(link)
		if last, err := strconv.ParseUint(text, 10, 8); err == nil {
			turn = (last + 1) % turns
		}
		_, _ = home.Remove(link), home.Symlink(strconv.FormatUint(turn, 10), link) // or the next turn is by chance
	}
	return first + int(turn)*width
}

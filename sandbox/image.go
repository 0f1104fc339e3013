package sandbox

import (
	"errors"
	"os"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/opencontainers/runtime-spec/specs-go"

	"stockade/internal/files"
	"stockade/sandbox/internal/layout"
	"stockade/sandbox/internal/pid1"
)

// An Image is an unpacked container image, to be the program's root. The
// sandbox is made as always, and its init changes to that root only once it is
// loaded. So the image needs no C library, and none of its code runs unconfined.
//
// The plan's Path is then a path in the image, or a name to find on its PATH.
// Read and Write are shown at their own paths, unless they are a [Bind]'s source.
type Image struct {
	Files    string // never written to: writes go to scratch space
	ReadOnly bool   // or else they fail
	Dir      string // the working folder inside
	UID, GID int    // who the program is, and who owns every file
	// Env lies under the plan's. It names no proxy or CA file that we would use.
	Env   []string
	Binds []Bind
	// Ports gives the port inside for each of [Plan.Publish], where the two differ.
	Ports map[uint16]uint16
}

// A Bind is a mount in an [Image].
type Bind = layout.Bind

// reroot returns nil for a plan with no image.
func reroot(plan *Plan, granted *layout.Layout) (*layout.Root, error) {
	if plan.Image == nil {
		return nil, nil
	} else if plan.Trace {
		return nil, &Error{CauseBackend, errors.New("an image cannot be traced"), "leave out --trace, and mount what it needs with -v"}
	}
	image := layout.Image{Files: files.Real(plan.Image.Files), Dir: plan.Image.Dir, ReadOnly: plan.Image.ReadOnly, Binds: plan.Image.Binds, Nested: plan.Backend == GVisor}
	root, err := granted.Reroot(image, slices.Concat(plan.Write, plan.Read))
	if err != nil {
		return nil, &Error{CauseGrant, err, "change the server's mounts"}
	}
	return root, nil
}

// expectInRoot is what an init finds that has changed to the image's root.
func expectInRoot(root *layout.Root) []pid1.Mount {
	return expect(append(root.Mounts("/"), &layout.Mount{Path: "/", Kind: layout.Memory, Writable: !root.ReadOnly}))
}

func (image *Image) toCreate() (paths []string) {
	for _, b := range image.Binds {
		if b.Create {
			paths = append(paths, b.Source)
		}
	}
	return paths
}

// under returns env, after those of the image's variables that it does not set.
func (image *Image) under(env []string) []string {
	if image == nil {
		return env
	}
	return append(slices.DeleteFunc(slices.Clone(image.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.ContainsFunc(env, func(other string) bool { return strings.HasPrefix(other, name+"=") })
	}), env...)
}

// read returns the file that the program would find at a path, in the image or in a mounted path. A missing one is empty.
func (image *Image) read(path string, limit int64) []byte {
	path = files.Abs(path, "/", image.Dir)
	top := Bind{At: "/", Source: image.Files}
	for _, b := range image.Binds {
		if b.Source != "" && files.Within(path, b.At) && files.Within(b.At, top.At) {
			top = b
		}
	}
	real, err := securejoin.SecureJoin(top.Source, strings.TrimPrefix(path, top.At))
	if err != nil {
		return nil
	}
	text, _ := files.ReadRegular(os.OpenFile, real, limit)
	return text
}

func (plan *Plan) dirInside(files *layout.Layout) string {
	if plan.Image != nil {
		return plan.Image.Dir
	}
	return files.Dir
}

// portInside is the port that a published one leads to.
func (plan *Plan) portInside(port uint16) uint16 {
	if plan.Image != nil && plan.Image.Ports[port] != 0 {
		return plan.Image.Ports[port]
	}
	return port
}

// gVisorMounts are what runsc would mount by itself, were the image its root.
func (image *Image) gVisorMounts() (mounts []specs.Mount) {
	if image == nil {
		return nil
	}
	// Its name for /dev has changed, and each version skips the type that it does not know.
	for _, m := range [][2]string{
		{"/proc", "proc"}, {"/sys", "sysfs"}, {"/dev", "devtmpfs"}, {"/dev", "dev"}, {"/dev/pts", "devpts"}, {"/dev/shm", "tmpfs"},
	} {
		mounts = append(mounts, specs.Mount{Destination: layout.ImagePath + m[0], Type: m[1]})
	}
	return mounts
}

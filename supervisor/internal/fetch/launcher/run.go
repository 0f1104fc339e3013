package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"stockade/sandbox"
)

// A Run is what a `docker run` or `podman run` line asks for. Its image is the
// line's one [Spec], and the words after that are the line's Args.
type Run struct {
	// Settings are its grants and limits, by the names of our flags.
	Settings map[string][]string
	Binds    []sandbox.Bind
	Ports    map[uint16]uint16 // inside, by the machine's

	Name       string   // the container's
	Entrypoint []string // nil for the image's own
	Dir, User  string
	ReadOnly   bool
	Offline    bool // it has --network none
	// Copying lists the env files that name variables to copy from the caller's environment.
	Copying []string

	// Refusal says why it cannot run in a sandbox. The engine may still take it.
	Refusal error
}

// EngineOnly is the option of a line whose image no registry is asked for.
const EngineOnly = "--pull=never"

var engineFlags = flags{
	ignored: "-D/--debug -l/--log-level=",
	refused: "-H/--host= -c/--context= --config= --connection= --url= -r/--remote",
}

var runFlags = flags{
	applied: `-e/--env= --env-file= -v/--volume= --mount= --tmpfs= -p/--publish= -w/--workdir= -u/--user= --entrypoint= --name=
		-m/--memory= --cpus= --pids-limit= --read-only --pull= --platform= --net/--network= --add-host= --security-opt= --userns=`,
	// Every sandbox has an init, is removed, and has no capability, terminal or log of its own.
	ignored: `-i/--interactive -t/--tty --rm --init -q/--quiet -a/--attach= --sig-proxy --replace --cap-drop= --no-healthcheck
		-l/--label= --log-driver= --log-opt= --shm-size= --memory-swap= --stop-timeout=`,
	refused: `--privileged --pid= --ipc= --uts= --cgroupns= --device= --gpus= --cap-add= --group-add= --volumes-from= --use-api-socket
		--env-host -d/--detach -P/--publish-all`,
}

// ErrNeedsEngine ends the refusal of what no sandbox gives.
var ErrNeedsEngine = errors.New("remove it, or set --backend none to have the engine start the server, with its messages filtered and no sandbox of stockade's")

// readRun reads a line whose subcommand is run. The floor goes by its identity, so it
// must pull the very image that this was taken from.
func (l *Line) readRun(args []string, identified string) error {
	_, args, err := engineFlags.readOr(args, ErrNeedsEngine)
	if err != nil {
		return err
	}
	options, args, err := runFlags.readOr(args[slices.Index(args, "run")+1:], ErrNeedsEngine)
	if err != nil {
		return err
	} else if len(args) == 0 {
		return errors.New("it names no image")
	} else if args[0] != identified {
		return fmt.Errorf("its image could be %q or %q: write each flag as a word of its own", args[0], identified)
	}
	for part := range strings.SplitSeq(identified, "/") { // a registry may take a/../b for b
		if part == "" || !madeOf(part[:1], "[") {
			return fmt.Errorf("%q is not the name of an image", identified)
		}
	}
	l.Specs, l.Args = []Spec{{Text: args[0]}}, args[1:]
	readOnly, given := value(options, "--read-only")
	l.Run.ReadOnly = given && readOnly != "false"
	for _, o := range options {
		if err := l.applyRun(o); err != nil {
			return fmt.Errorf("%s: %w", o.name, err)
		}
	}
	if strings.HasPrefix(args[0], "localhost/") { // Podman's name for what it has built
		l.Options = []string{EngineOnly}
	}
	return nil
}

func (l *Line) applyRun(o option) error {
	run := l.Run
	only := func(values ...string) error {
		if slices.Contains(values, o.value) {
			return nil
		}
		return fmt.Errorf("stockade cannot honour %q: %w", o.value, ErrNeedsEngine)
	}
	switch o.name {
	case "--env":
		l.passVariable(o.value)
	case "--env-file":
		return l.loadEngineEnv(l.abs(o.value))
	case "--volume":
		return l.volume(o.value)
	case "--mount":
		return l.mount(o.value)
	case "--tmpfs":
		at, _, _ := strings.Cut(o.value, ":")
		return l.bind(sandbox.Bind{At: at})
	case "--publish":
		return run.publish(o.value)
	case "--workdir":
		if run.Dir = o.value; !path.IsAbs(o.value) {
			return errors.New("give an absolute path")
		}
	case "--user":
		run.User = o.value
	case "--entrypoint":
		run.Entrypoint = []string{o.value}
	case "--name":
		run.Name = o.value
	case "--memory", "--cpus", "--pids-limit":
		if n, err := strconv.ParseFloat(o.value, 64); err != nil || n > 0 { // or it asks for none, and gets ours
			run.set(strings.TrimSuffix(o.name[2:], "-limit"), o.value)
		}
	case "--pull":
		if l.Options = nil; o.String() == EngineOnly {
			l.Options = []string{EngineOnly}
		}
	case "--platform":
		return only("linux", "linux/"+runtime.GOARCH, map[string]string{"amd64": "linux/x86_64", "arm64": "linux/arm64/v8"}[runtime.GOARCH])
	case "--network":
		run.Offline = o.value == "none"
		return only("host", "none", "bridge", "default", "private", "slirp4netns", "pasta")
	case "--add-host":
		return only("host.docker.internal:host-gateway", "host.docker.internal=host-gateway", "host.containers.internal:host-gateway")
	case "--security-opt":
		return only("no-new-privileges", "no-new-privileges:true", "no-new-privileges=true", "label=disable")
	case "--userns":
		return only("keep-id", "host")
	}
	return nil
}

func (r *Run) set(setting, value string) { r.Settings[setting] = append(r.Settings[setting], value) }

// passVariable takes the value of a bare name from the shell line around the engine, if that sets it.
func (l *Line) passVariable(variable string) {
	if slices.Contains(variableNames(l.Set), variable) {
		variable += "=" + l.Request.Getenv(variable)
	}
	l.Run.set("env", variable)
}

// loadEngineEnv reads --env-file as the engines do: it keeps quotes, and expands nothing.
func (l *Line) loadEngineEnv(file string) error {
	text, err := readFile(file)
	if err != nil {
		return err
	} else if len(text) > maxEnvFile {
		return fmt.Errorf("%q is over %d KiB", file, maxEnvFile>>10)
	}
	inherited := variableNames(l.Request.Env)
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimLeft(strings.TrimSuffix(line, "\r"), " \t")
		switch name, _, valued := strings.Cut(line, "="); {
		case line == "" || line[0] == '#':
		case name == "" || strings.ContainsAny(name, " \t") || strings.Contains(line, "\x00"):
			return fmt.Errorf("line %d of %q is neither NAME=VALUE nor NAME", i+1, file)
		case valued:
			l.Loaded = append(l.Loaded, line)
		case slices.Contains(inherited, name):
			l.Loaded, l.Run.Copying = append(l.Loaded, name+"="+l.Request.Getenv(name)), append(l.Run.Copying, file)
		}
	}
	return nil
}

// publish reads [ADDRESS:]PORT:PORT[/tcp]. Whatever the address, it is published on loopback.
func (r *Run) publish(text string) error {
	parts := strings.Split(":"+strings.TrimSuffix(text, "/tcp"), ":")
	outside, errOutside := strconv.ParseUint(parts[len(parts)-2], 10, 16)
	inside, errInside := strconv.ParseUint(parts[len(parts)-1], 10, 16)
	if cmp.Or(errOutside, errInside) != nil || outside == 0 || inside == 0 {
		return fmt.Errorf("stockade cannot honour %q: give one TCP port on each side, as in 8085:8085", text)
	}
	r.Ports[uint16(outside)] = uint16(inside)
	r.set("publish", parts[len(parts)-2])
	return nil
}

package launcher

import (
	"fmt"
	"path"
	"strings"

	"stockade/supervisor/internal/program"
)

// containerSwitches are the flags of docker, podman and nerdctl, and of their
// run commands, that take no value.
const (
	containerLetters  = "itdqPDr"
	containerSwitches = "--debug --debug-full --tls --tlsverify --remote --noout --syslog --transient-store --insecure-registry " +
		"--rm --interactive --tty --init --detach --privileged --read-only --publish-all --quiet --no-healthcheck --oom-kill-disable " +
		"--sig-proxy --disable-content-trust --use-api-socket --replace --env-host --no-hosts --no-hostname --rmi --http-proxy " +
		"--passwd --read-only-tmpfs --rootfs --tls-verify --unsetenv-all"
)

// IsEngine reports whether a program of this name starts containers.
func IsEngine(name string) bool {
	return listed("docker podman nerdctl finch docker-compose podman-compose", strings.TrimSuffix(strings.ToLower(name), ".exe"))
}

// container names a `docker run` line after its image, so that two images do not
// pass for one program.
func (l *Line) container(engine string, all []string) {
	l.Container = true
	subcommand, args := firstOperand(all)
	if subcommand == "container" {
		subcommand, args = firstOperand(args)
	}
	reference, _ := firstOperand(args)
	if last := len(args) - 1; reference == "" && last >= 0 && !strings.HasPrefix(args[last], "-") {
		reference = args[last] // it was taken for the value of a switch that we do not know
	}
	if subcommand != "run" || reference == "" {
		return
	}
	image, _, _ := strings.Cut(reference, "@")
	dir, name := path.Split(image)
	name, _, _ = strings.Cut(name, ":")
	l.Name, l.Identity = program.NameOfPath(dir+name, ""), "image:"+dir+name
	if engine != "nerdctl" {
		l.Want, l.Run = Want{Tool: Images}, &Run{Settings: map[string][]string{}, Ports: map[uint16]uint16{}}
		if err := l.readRun(all, reference); err != nil {
			l.Run.Refusal = fmt.Errorf("%s run: %w", engine, err)
		}
	}
}

// firstOperand returns the first word that is neither a container engine's flag
// nor the value of one, and the words after it.
func firstOperand(args []string) (string, []string) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case !strings.HasPrefix(arg, "-"):
			return arg, args[i+1:]
		case strings.HasPrefix(arg, "--"):
			if arg != "--" && !strings.Contains(arg, "=") && !listed(containerSwitches, arg) {
				i++
			}
		case len(strings.TrimLeft(arg[1:], containerLetters)) == 1: // "-ie", but neither "-it" nor "-eA=b"
			i++
		}
	}
	return "", nil
}

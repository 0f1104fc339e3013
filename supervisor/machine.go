package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"stockade/sandbox"
)

// A machine is what doctor needs to know to name a cause.
type machine struct {
	kernel                     string
	container, cgroup2, system bool // system: systemd is PID 1
	binary                     string
}

func thisMachine() machine {
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease") // only to word the advice
	binary, _ := os.Executable()
	return machine{
		kernel:    strings.TrimSpace(string(kernel)),
		container: exists("/.dockerenv") || exists("/run/.containerenv"),
		cgroup2:   exists("/sys/fs/cgroup/cgroup.controllers"),
		system:    exists("/run/systemd/system"),
		binary:    binary,
	}
}

// WSL1 has no Linux kernel, and reports 4.4.0-NNNNN-Microsoft. WSL2 writes the name in lower case.
func (m machine) wsl1() bool { return strings.HasSuffix(m.kernel, "-Microsoft") }
func (m machine) wsl2() bool { return strings.Contains(m.kernel, "microsoft") }

func failedSandbox(err error, m machine) Check {
	check := Check{Name: "sandbox", Status: Broken, Detail: err.Error(), Cause: string(sandbox.CauseOther)}
	if known, ok := errors.AsType[*sandbox.Error](err); ok {
		check.Detail, check.Cause, check.Fix = known.Err.Error(), string(known.Cause), known.Fix
	}
	switch cause := sandbox.Cause(check.Cause); {
	case m.wsl1():
		check.Cause, check.Fix = "wsl1", "WSL1 has no Linux kernel to confine with. In PowerShell, run:\n  wsl --set-version DISTRIBUTION 2"
	case cause == sandbox.CauseKernel:
		check.Fix = "This kernel is " + m.kernel + ": " + check.Fix + "."
	case strings.Contains(check.Fix, "sysctl -w "): // the sandbox has found the very switch
		_, setting, _ := strings.Cut(check.Fix, "sysctl -w ")
		check.Fix = "As root, switch them on:\n  sysctl -w " + setting + "\nand keep them on after a restart:\n  echo " + setting + " > /etc/sysctl.d/99-userns.conf"
	case m.container && (cause == sandbox.CauseNamespaces || cause == sandbox.CauseAppArmor):
		check.Cause, check.Fix = "container", "This is a container that may not make namespaces. Run stockade outside it, or start it with:\n"+
			"  --security-opt seccomp=unconfined\n  --security-opt apparmor=unconfined\n  --security-opt systempaths=unconfined\n"+
			"Those weaken the container. If it is confinement enough, run servers with --backend none."
	case cause == sandbox.CauseAppArmor:
		check.Fix = fmt.Sprintf("AppArmor restricts user namespaces. As root, save this as /etc/apparmor.d/stockade:\n"+
			"  abi <abi/4.0>,\n  include <tunables/global>\n  profile stockade %q flags=(unconfined) {\n    userns,\n  }\n"+
			"and load it:\n  apparmor_parser -r /etc/apparmor.d/stockade\n"+
			"Keep the binary where only root can replace it: the profile goes by its path.", m.binary)
	case cause == sandbox.CauseCgroups:
		_, check.Fix = m.fixFor(sandbox.LayerMemory)
	}
	return check
}

// fixFor says why a layer is not enforced, and what to do.
func (m machine) fixFor(layer string) (cause, fix string) {
	switch {
	case layer == sandbox.LayerLandlock:
		return "kernel", "Use Linux 5.13 or later, with landlock in its lsm= list."
	case !isLimit(layer):
		return "kernel", "A newer kernel than " + m.kernel + " closes this gap. Until then, grant no folder that holds a socket."
	case m.container:
		return "container", "This is a container, so limit it as a whole where it is started, as with `docker run --memory 4g --cpus 2`."
	case !m.cgroup2 && m.wsl2():
		return "cgroup_v1", "Put this under [wsl2] in .wslconfig, and restart WSL:\n  kernelCommandLine = cgroup_no_v1=all"
	case !m.cgroup2:
		return "cgroup_v1", "Boot with cgroup v2, through this kernel option:\n  systemd.unified_cgroup_hierarchy=1"
	case !m.system && m.wsl2():
		return "no_user_manager", "Put this under [boot] in /etc/wsl.conf, and restart WSL:\n  systemd=true"
	case !m.system:
		return "no_user_manager", "Limits need a systemd user manager, and this machine does not run systemd."
	}
	return "no_user_manager", "Start your systemd user manager:\n  loginctl enable-linger\n" +
		"If it runs, have root put these lines in /etc/systemd/system/user@.service.d/delegate.conf:\n  [Service]\n  Delegate=cpu memory pids"
}

func isLimit(layer string) bool {
	return layer == sandbox.LayerMemory || layer == sandbox.LayerCPU || layer == sandbox.LayerPids
}

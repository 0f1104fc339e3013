// Before Go starts, and so while it has one thread, the init takes the user's ids.
// libcontainer and runsc work only as uid 0, so that takes one more user
// namespace. It owns none of the sandbox's other namespaces.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process.h"

int user_errno;

static int map_root_to(unsigned id, int proc, const char *file) {
	int fd = openat(proc, file, O_WRONLY | O_CLOEXEC);
	return fd < 0 || dprintf(fd, "%u 0 1\n", id) < 0 || close(fd);
}

// A new user namespace comes with every capability.
static int drop_capabilities(void) {
	for (int cap = 0; prctl(PR_CAPBSET_DROP, cap, 0, 0, 0) == 0; cap++)
		continue;
	if (errno != EINVAL) // which comes after the last
		return -1;
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
	return syscall(SYS_capset, &header, none);
}

// The loader is done, so nothing in an image's root can become the init's code.
static int enter(const char *root) { return root[0] != '\0' && (chroot(root) || chdir("/")); }

static int end_at_once(void *unused) { return unused != NULL; }

// Threads are the cheapest way. With CLONE_VFORK, each is done with the stack before the next starts.
static void use_up_pids(int count) {
	static _Alignas(16) char stack[4096];
	while (count-- > 0)
		clone(end_at_once, stack + sizeof stack, CLONE_THREAD | CLONE_SIGHAND | CLONE_VM | CLONE_FILES | CLONE_FS | CLONE_VFORK, NULL);
}

// User.Env, in user.go, writes the variable.
__attribute__((constructor)) static void become_user(void) {
	const char *wanted = getenv("_STOCKADE_INIT_USER");
	unsigned uid, gid;
	int proc, skip;
	char root[64] = "";
	if (wanted == NULL || getpid() != 1 || sscanf(wanted, "%u %u %d %d %63s", &uid, &gid, &proc, &skip, root) < 4)
		return;
	if (proc == 0)
		proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (unshare(CLONE_NEWUSER) || map_root_to(uid, proc, "self/uid_map") || map_root_to(gid, proc, "self/gid_map") ||
	    close(proc) || enter(root) || drop_capabilities())
		user_errno = errno;
	use_up_pids(skip);
}

// The process between the init and the program. It is a copy of a process with
// threads, so it calls only what is safe in a signal handler.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process.h"

// Go raises its own limit, and the program is to have the one from before.
static struct rlimit file_limit;

__attribute__((constructor)) static void note_file_limit(void) { getrlimit(RLIMIT_NOFILE, &file_limit); }

static void tell(int report, int number) {
	if (write(report, &number, sizeof number) < 0)
		_exit(1);
}

// Returns an errno, or 0. On report, which closes on exec, go the program's pid
// and, if anything fails, a negative errno.
int spawn_with_parent(const char *path, char **argv, char **envp, const char *dir, int keep_file_limit, int report) {
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t parent = fork();
	if (parent != 0) {
		int failure = parent < 0 ? errno : 0;
		pthread_sigmask(SIG_SETMASK, &before, NULL);
		return failure;
	}

	for (int sig = 1; sig < NSIG; sig++)
		signal(sig, SIG_DFL); // Go's handlers cannot run here
	if (!keep_file_limit)
		setrlimit(RLIMIT_NOFILE, &file_limit);
	pid_t program = vfork();
	if (program == 0) {
		tell(report, getpid());
		// In a group of its own, the program's "kill 0" misses us.
		if (setpgid(0, 0) == 0 && chdir(dir) == 0 && sigprocmask(SIG_SETMASK, &before, NULL) == 0)
			execve(path, argv, envp);
	}
	if (program <= 0) {
		tell(report, -errno);
		_exit(1);
	}
	close(report);
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	// The program is left unreaped, and so passes to the init with its status.
	siginfo_t ended;
	waitid(P_PID, program, &ended, WEXITED | WNOWAIT);
	_exit(0);
}

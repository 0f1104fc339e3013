// What the init cannot do in Go, which never has a single thread and cannot fork.

// The errno with which the init failed to become the user, or 0.
extern int user_errno;

int spawn_with_parent(const char *path, char **argv, char **envp, const char *dir, int keep_file_limit, int report);

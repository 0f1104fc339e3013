package sandbox

// The ways in which the sandbox keeps a program's work from the user's files.
const (
	PathMoved      = "moved"
	PathNoWorkTree = "no_work_tree"
	PathDatabase   = "database"
)

package supervisor

import (
	"os"
	"slices"

	"stockade/internal/files"
	"stockade/interpose"
)

// workspace is the IDE window that this start belongs to. Under serve, or in a
// folder that is no project, nothing shows that.
func (l *launch) workspace() interpose.Workspace {
	dir := files.Real(l.Dir)
	if l.store.isServed() || l.Dir == "" || files.Within(files.Real(l.store.account.Home), dir) {
		return interpose.Workspace{}
	}
	return interpose.Workspace{Dir: dir, Host: hostPid}
}

// hostPid is read once, as a process gets another parent when its own ends.
var hostPid = os.Getppid()

// apart reports whether two starts serve different models. It takes both signs:
// a host's process can start servers in several folders, and a chat can outlast it.
func apart(a, b interpose.Workspace) bool {
	return a.Dir != "" && b.Dir != "" && a.Host != b.Host && !files.Within(a.Dir, b.Dir) && !files.Within(b.Dir, a.Dir)
}

// Expose records the workspace with an exposure.
func (l loggedLedger) Expose(e interpose.Exposure) error {
	e.Workspace = l.launch.workspace()
	return l.Server.Expose(e)
}

// Standing leaves out what the models of other workspaces have read.
func (l loggedLedger) Standing() (interpose.Standing, error) {
	st, err := l.Server.Standing()
	own := l.launch.workspace()
	st.Exposures = slices.DeleteFunc(st.Exposures, func(e interpose.Exposure) bool { return apart(own, e.Workspace) })
	for i, e := range st.Exposures {
		st.Exposures[i].Here = e.Here && e.Workspace == own
	}
	return st, err
}

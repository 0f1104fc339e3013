package target

import (
	"stockade/internal/files"
	"stockade/supervisor/internal/fetch"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/image"
)

// Run returns what a `docker run` line asks for, or nil for any other.
func (t *Target) Run() *launcher.Run {
	if t == nil || t.Line == nil {
		return nil
	}
	return t.Line.Run
}

// runImage finds the program in an image. All of the tree is that program's code.
func (t *Target) runImage() (err error) {
	if t.Process, err = image.ProcessOf(t.Line, t.Tree); err == nil {
		t.Program.Argv, t.Program.Entry, t.Package = t.Process.Argv, files.Real(t.Tree.Files), fetch.Describe(t.Line, t.Tree.Record)
	}
	return err
}

// RunSettings returns the grants and limits of a `docker run` line that stockade can run itself, or nil.
func (t *Target) RunSettings() map[string][]string {
	if run := t.Run(); run != nil && run.Refusal == nil {
		return run.Settings
	}
	return nil
}

package target

import (
	"slices"
	"strings"

	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/image"
)

// Ecosystem is "npm", "pypi" or "image", for a program that is [Target.Fetchable].
func (t *Target) Ecosystem() string {
	switch {
	case t.Run() != nil:
		return "image"
	case t.Line.Tool.Python():
		return "pypi"
	}
	return "npm"
}

// Origins returns the URLs among a fetchable line's packages and options, or its image's full name.
func (t *Target) Origins() (origins []string) {
	if t.Run() != nil {
		repository, _, _ := image.Names(t.Line.Specs[0].Text) // the pull reports a bad one
		return []string{repository}
	}
	words := slices.Concat(t.Line.Options, t.Line.Sources)
	for _, spec := range t.Line.Specs {
		words = append(words, spec.Text)
	}
	for word := range strings.FieldsSeq(strings.Join(words, " ")) {
		if before, _, isURL := strings.Cut(word, "://"); isURL && !strings.HasSuffix(before, "file") {
			origins = append(origins, word[strings.LastIndexAny(before, "=@+")+1:])
		}
	}
	return origins
}

// ListDependencies completes the facts with all that its tree holds.
func (t *Target) ListDependencies() error {
	if t.Tree == nil || t.Facts.Dependencies != nil {
		return nil
	}
	all, err := t.Tree.ListDependencies()
	if err != nil {
		return &UnreadableError{err}
	}
	for _, d := range all {
		t.Facts.Dependencies = append(t.Facts.Dependencies, floor.Mention{Package: d.Name, Version: d.Version})
	}
	return nil
}

package supervisor

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"stockade/interpose"
	"stockade/sandbox"
	"stockade/supervisor/internal/ledger"
	"stockade/supervisor/internal/mentions"
)

// blockedSince implements [interpose.Options.Blocked].
func (s *process) blockedSince(since time.Time) (hosts []string) {
	s.Sandbox.Settle()
	blocks := s.launch.watch.blocksSince(since)
	if len(blocks) == 0 {
		return nil
	}
	dismissed, _ := s.launch.watch.dismissed()
	for _, b := range blocks {
		if !b.Ignored && !slices.ContainsFunc(dismissed, b.Same) && !slices.Contains(hosts, b.Host) {
			hosts = append(hosts, b.Host)
		}
	}
	return hosts
}

// dismissed returns what a person has declined to grant. A note too many is
// better than a result that waits for a busy ledger.
func (w *watch) dismissed() (hosts []ledger.Block, paths []ledger.PathNote) {
	done := make(chan ledger.Entry, 1)
	go func() {
		var e ledger.Entry
		e.Blocks, e.Paths, _ = w.ledger.Dismissed()
		done <- e
	}()
	select {
	case e := <-done:
		return e.Blocks, e.Paths
	case <-time.After(time.Second):
		return nil, nil
	}
}

// explain implements [interpose.Options.Explain].
func (s *process) explain(f interpose.Finished) []string {
	work := sandbox.Work{Since: f.Since, Output: f.Texts, Failed: f.Failed}
	work.Paths, work.Words = mentions.Paths(f.Arguments)
	if said := s.stderr.Take(); said != "" {
		work.Output = append(slices.Clip(work.Output), said)
	}
	return slices.Concat(s.launch.watch.tellModel(s.Sandbox.CheckPaths(work)), s.launch.missingCommand(work.Output), s.copyNamed(f.Texts))
}

// explainEnd takes a last look at a server that has ended.
func (s *process) explainEnd() []string {
	failed := s.Wait().Code != 0 && !s.Signalled()
	notes := s.Sandbox.CheckPaths(sandbox.Work{Since: time.Now().Add(time.Hour), Output: []string{s.stderr.Take()}, Failed: failed})
	return s.launch.watch.tellModel(slices.DeleteFunc(notes, func(n sandbox.PathNote) bool { return n.Reason == sandbox.PathMoved }))
}

// tellModel records notes, and words the first few. That work is lost is said
// even after a person has declined the grant.
func (w *watch) tellModel(notes []sandbox.PathNote) (texts []string) {
	if len(notes) == 0 {
		return nil
	}
	w.notePaths(notes)
	_, dismissed := w.dismissed()
	const enough = 3
	for _, n := range notes {
		declined := slices.ContainsFunc(dismissed, storedNote(n).Same)
		text := "stockade: " + wordNote(n, w.journal.server)
		switch lost := n.Reason == sandbox.PathMoved || n.Reason == sandbox.PathNotSaved && n.Named != ""; {
		case declined && !lost:
			continue
		case n.Reason == sandbox.PathMoved:
			text += " Ask the user to restart the server."
		case !declined && (!n.Minor || n.Reason == sandbox.PathHidden): // whether that is minor depends on what is hidden
			text += " If that matters, ask the user to run `stockade review " + w.journal.server + "` in a terminal."
		}
		if len(texts) < enough && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

// wordNote is for the model, so it names no path that the server chose.
func wordNote(n sandbox.PathNote, server string) string {
	named := func(otherwise string) string {
		if n.Named == "" {
			return otherwise
		}
		return strconv.Quote(n.Named)
	}
	switch n.Reason {
	case sandbox.PathNotSaved:
		return fmt.Sprintf("%s is NOT SAVED on the user's disk. Server %q has no grant to write there, so it went to the server's private space.",
			named("A file that was written"), server)
	case sandbox.PathHidden:
		return fmt.Sprintf("%s is hidden from server %q, which sees none of the user's files there. This result does not show what is on the user's disk.",
			named("The working folder"), server)
	case sandbox.PathReadOnly:
		return fmt.Sprintf("%s is read-only for server %q, which has no grant to write there.", named("A path that it tried to write"), server)
	case sandbox.PathProtected:
		return fmt.Sprintf("%s was NOT changed. Programs outside the sandbox run or obey it, so it is read-only for server %q. The user can make that change by hand.",
			named("A protected file"), server)
	case sandbox.PathMoved:
		does := "reads"
		if n.Write {
			does = "reads and writes"
		}
		return fmt.Sprintf("%s was moved or replaced after server %q started. The server still has the old one, so what it %s there is NOT what is at that path now.",
			named("A grant"), server, does)
	case sandbox.PathNoWorkTree:
		return fmt.Sprintf("Server %q sees a git repository without its files, so git takes them all for deleted. Do not stage or commit with it.", server)
	case sandbox.PathDatabase:
		return fmt.Sprintf("Server %q may not write to its database's folder, where the journal has to be, so it cannot change the database.", server)
	}
	return fmt.Sprintf("Server %q cannot rename a file to %s, as the grants are separate mounts. It needs one grant of the folder around them.",
		server, named("that place"))
}

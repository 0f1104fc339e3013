package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"stockade/cmd/stockade/internal/wrapping"
)

// A progress shows which servers are queued, being tried and done. On a terminal
// it keeps up to three lines under the results. Elsewhere it prints a line when
// the queue is known, and one as each server's turn comes.
type progress struct {
	mu     sync.Mutex
	ctx    context.Context // once it has ended, a result would only say so
	t      *terminal
	redraw bool
	drawn  int // lines
	rows   []progressRow
}

type progressRow struct {
	name  string
	stage wrapping.Stage
	since time.Time
}

func showProgress(ctx context.Context, t *terminal) (_ *progress, stop func()) {
	p := &progress{ctx: ctx, t: t, redraw: t.redraws()}
	hide := func() { p.update(func() { p.redraw = false }) }
	return p, everySecond(func() { p.update(func() {}) }, hide)
}

func (p *progress) Queued(names []string) {
	p.update(func() {
		for _, name := range names {
			p.rows = append(p.rows, progressRow{name: name})
		}
		if !p.redraw && len(names) > 0 {
			p.t.field("queued", 8, sprintf("%s", strings.Join(names, ", ")))
		}
	})
}

func (p *progress) Reached(i int, stage wrapping.Stage) {
	p.update(func() {
		row := &p.rows[i]
		if !p.redraw && row.stage == wrapping.Queued {
			p.t.printf("trying  %s (%d of %d)\n", row.name, i+1, len(p.rows))
		}
		row.stage, row.since = stage, time.Now()
	})
}

func (p *progress) Settled(s *wrapping.Server, notes []string) {
	p.update(func() {
		if p.ctx.Err() == nil {
			showTrial(p.t, s, notes)
		}
	})
}

// update takes the lines away for as long as change prints.
func (p *progress) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn > 0 {
		p.t.write(styled(fmt.Sprintf("\r\x1b[%dA\x1b[J", p.drawn)))
	}
	p.drawn = 0
	if change(); !p.redraw {
		return
	}
	var queued, trying, done []string
	for _, row := range p.rows {
		switch seconds := time.Since(row.since).Seconds(); row.stage {
		case wrapping.Queued:
			queued = append(queued, row.name)
		case wrapping.Fetching:
			trying = append(trying, fmt.Sprintf("%s (fetching, %.0f s)", row.name, seconds))
		case wrapping.Starting:
			trying = append(trying, fmt.Sprintf("%s (%.0f s)", row.name, seconds))
		case wrapping.Done:
			done = append(done, row.name)
		}
	}
	for i, names := range [][]string{done, trying, queued} {
		if len(names) > 0 {
			line := fmt.Sprintf("%d %s: %s", len(names), [...]string{"done", "being tried", "queued"}[i], strings.Join(names, ", "))
			p.t.printf("%s\n", p.t.paint(dim, "%s", clip(line, p.t.columns-1)))
			p.drawn++
		}
	}
}

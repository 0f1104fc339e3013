package interpose

import (
	"time"

	"golang.org/x/time/rate"
)

// limits bound what a server can set off by itself.
type limits struct {
	logs, progressNotes, changes, questionsAsked, samples *rate.Limiter
	noise                                                 map[string]*rate.Limiter // by reason
	notedOnce                                             map[string]bool          // by reason
}

func newLimits() limits {
	return limits{
		logs:           rate.NewLimiter(200, 1000),
		progressNotes:  rate.NewLimiter(200, 1000),
		changes:        rate.NewLimiter(200, 1000),
		questionsAsked: rate.NewLimiter(20, 200),
		samples:        rate.NewLimiter(rate.Every(6*time.Second), 10),
		notedOnce:      map[string]bool{},
		noise:          map[string]*rate.Limiter{},
	}
}

// bearable reports whether to log one more event of a kind that a peer can
// repeat at will, so that a flood cannot push everything else out of the log.
func (l *limits) bearable(reason string) bool {
	if l.noise[reason] == nil {
		l.noise[reason] = rate.NewLimiter(rate.Every(10*time.Second), 10)
	}
	return l.noise[reason].Allow()
}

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

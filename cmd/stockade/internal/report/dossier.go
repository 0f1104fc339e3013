package report

import (
	"context"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/supervisor"
)

// Dossier returns what the store knows of a wrapped entry. names lists all of the store's servers.
func (in Input) Dossier(ctx context.Context, e *wrapping.Server, names []string) supervisor.Dossier {
	return *(&builder{Input: in}).configured(ctx, e, names).known
}

package target

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/program"
	"stockade/supervisor/internal/remote"
)

// findRemote identifies a server by its endpoint. The query and the headers are
// no part of that, so a new key keeps the pins.
func findRemote(request program.Request, line remote.Line) (*Target, error) {
	endpoint, err := line.Identify(func(name string) (string, bool) {
		return request.Getenv(name), slices.ContainsFunc(request.Env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	})
	if err != nil {
		return nil, err
	}
	identity := "url:" + endpoint.String()
	return &Target{
		Request: request, Remote: &line, Program: &program.Program{Name: program.Name(endpoint.Name()), Identity: identity},
		// It has no files, so a manifest's tree digest is that of its identity.
		Facts: floor.Program{Remote: endpoint.String(), URL: endpoint.URL.String(), Digest: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(identity))), Unread: true},
	}, nil
}

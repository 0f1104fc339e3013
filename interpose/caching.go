package interpose

import "stockade/interpose/internal/raw"

// maxTTL is how long a host may keep a list that an approval or a rival's claim
// could change.
const maxTTL = 60_000

// limitCaching keeps out of shared caches what depends on this user's pins,
// settings and files, which is every result that can be cached.
func limitCaching(t *turn, r *request, res *result) error {
	cacheable := r.page.shelf != nil || r.Method == "server/discover" || r.Method == "resources/list" || r.Method == "resources/read"
	if !r.modern || !cacheable || !complete(*res) {
		return nil
	}
	ttl, ok := res.Get("ttlMs").Number()
	if ttl > maxTTL || ttl > 0 && res.Get("cacheScope").Is("public") {
		t.noteOnce("cache_narrowed", r.Method, "The server asked for a shared cache, or for more than a minute.")
	}
	switch {
	case !ok || ttl < 0 || r.round.number > 0: // the result of a retry must not be cached
		res.Set("ttlMs", raw.Int(0))
	case ttl > maxTTL:
		res.Set("ttlMs", raw.Int(maxTTL))
	}
	res.Set("cacheScope", raw.String("private"))
	return nil
}

package input

import (
	"net/url"
	"path"

	"stockade/interpose/internal/raw"
)

// narrowRoots replaces each root by the parts of it that the server can see.
// The others would only tell it what else the user works on.
func narrowRoots(answer raw.Value, visible func(string) []string) (raw.Value, error) {
	o := answer.Object()
	if !o.Get("roots").IsArray() {
		return nil, invalidAnswer("it has no list of roots")
	}
	var roots []raw.Value
	for _, root := range o.Get("roots").Items() {
		u, err := url.Parse(root.Get("uri").Text())
		if err != nil || u.Scheme != "file" || u.Host != "" && u.Host != "localhost" || !path.IsAbs(u.Path) {
			continue
		}
		folder := path.Clean(u.Path)
		for _, part := range visible(folder) {
			if part == folder {
				roots = append(roots, root)
				continue
			}
			uri := url.URL{Scheme: "file", Path: part}
			roots = append(roots, raw.Obj(raw.Text("uri", uri.String()), raw.Text("name", path.Base(part))))
		}
	}
	o.Set("roots", raw.Array(roots...))
	return o.Value(), nil
}

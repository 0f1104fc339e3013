package layout

import (
	"strings"

	"stockade/internal/files"
)

// A gitConfig holds the values of one file, by "section.key" in lower case. It
// is read here since git would obey a file that a server may have written.
type gitConfig map[string][]string

// readGitConfig leaves subsections out of a name, and knows no continued lines.
func readGitConfig(path string) gitConfig {
	text, _ := files.ReadRegular(files.NoFollow, path, 1<<20)
	config, section := gitConfig{}, ""
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if header, ok := strings.CutPrefix(strings.TrimSpace(line), "["); ok {
			header, line, _ = strings.Cut(header, "]")
			section, _, _ = strings.Cut(header, " ")
		}
		if key, value, ok := strings.Cut(line, "="); ok {
			name := strings.ToLower(section + "." + strings.TrimSpace(key))
			config[name] = append(config[name], gitValue(value))
		}
	}
	return config
}

// gitValue takes the quotes and the comment off a value.
func gitValue(text string) string {
	var value strings.Builder
	for i, part := range strings.Split(text, `"`) {
		if end := strings.IndexAny(part, "#;"); end >= 0 && i%2 == 0 {
			value.WriteString(part[:end])
			break
		}
		value.WriteString(part)
	}
	return strings.TrimSpace(value.String())
}

// last returns the value that counts, or "".
func (c gitConfig) last(name string) string {
	if values := c[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

package profiles

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

//go:embed sandbox/languages.toml
var languagesFile []byte

// A Language is one entry of sandbox/languages.toml, which explains the fields.
type Language struct {
	Commands, Servers, Hosts []string
	Stores                   [][]string
}

// Languages returns the languages whose toolchains we know. Do not change them.
func Languages() []Language { return languages() }

var languages = sync.OnceValue(func() []Language {
	var file struct{ Language []Language }
	if err := toml.Unmarshal(languagesFile, &file); err != nil {
		panic(err) // it is embedded
	}
	return file.Language
})

// A Store is a folder that holds a language's packages or versions.
type Store struct {
	Path     string
	Variable string // NAME=VALUE, if the language finds the folder by that
}

// StoresOf returns those of the language's stores that the user of a launch has.
func (lang Language) StoresOf(l Launch) (stores []Store) {
	for _, places := range lang.Stores {
		for _, place := range places {
			var variable string
			if rest, ok := strings.CutPrefix(place, "$"); ok {
				name, _, _ := strings.Cut(rest, "/")
				if l.getenv(name) == "" {
					continue
				}
				variable = name + "=" + l.getenv(name)
			}
			for _, path := range l.paths([]string{place}) {
				stores = append(stores, Store{path, variable})
			}
			break
		}
	}
	return stores
}

package profiles

// Unproven reports whether a [Layer]'s Source is a built-in profile that was
// written from documents alone, and never tried with its server.
func Unproven(source string) bool {
	return source == "profile github-official" || source == "profile grafana" || source == "profile terraform"
}

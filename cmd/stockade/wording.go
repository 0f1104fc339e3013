package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// count spells a number with its noun.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func size(bytes int64) string {
	if bytes < 1e3 {
		return fmt.Sprintf("%d B", bytes)
	}
	return units.CustomSize("%.1f %s", float64(bytes), 1e3, []string{"B", "kB", "MB", "GB"})
}

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return count(int(d.Minutes()), "minute") + " ago"
	case d < 48*time.Hour:
		return count(int(d.Hours()), "hour") + " ago"
	default:
		return count(int(d.Hours()/24), "day") + " ago"
	}
}

// forPerson readdresses an error that was worded for a model to pass on.
func forPerson(text string) string {
	return strings.NewReplacer("ask the user to ", "", "Ask the user to r", "R", "` in a terminal", "`").Replace(text)
}

// someOf joins the first few of a list, and counts the rest.
func someOf(list []string, most int) string {
	if len(list) > most {
		list = append(list[:most:most], "and "+count(len(list)-most, "other"))
	}
	return strings.Join(list, ", ")
}

// tilde shortens a path under HOME, for reading.
func tilde(path string) string {
	if rest, ok := strings.CutPrefix(path, filepath.Clean(os.Getenv("HOME"))+"/"); ok {
		return "~/" + rest
	}
	return path
}

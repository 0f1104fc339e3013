package profiles

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

const (
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
)

func madeOf(s, alphabet string) bool { return s != "" && strings.Trim(s, alphabet) == "" }

// ValidName reports whether s can be a server's name: [a-z0-9][a-z0-9-]{0,31}.
func ValidName(s string) bool {
	return madeOf(s, lower+digits+"-") && s[0] != '-' && len(s) <= 32
}

func serverName(s string) (string, error) {
	if !ValidName(s) {
		return "", fmt.Errorf("%q cannot be a name: use up to 32 lower-case letters, digits and dashes, and start with no dash", s)
	}
	return s, nil
}

func text(s string) (string, error) {
	if s == "" || strings.ContainsRune(s, 0) {
		return "", errors.New("the value is empty or holds a NUL")
	}
	return s, nil
}

func grantPath(s string) (string, error) {
	s, err := text(s)
	return filepath.Clean(s), err
}

func choice[T ~string](options ...T) func(string) (T, error) {
	return func(s string) (T, error) {
		if v := T(strings.ToLower(strings.TrimSpace(s))); slices.Contains(options, v) {
			return v, nil
		}
		return "", fmt.Errorf("%q is not one of %v", s, options)
	}
}

func onOff(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "on", "yes":
		return true, nil
	case "false", "off", "no":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", s)
}

func count(least, most int64) func(string) (int64, error) {
	return func(s string) (int64, error) {
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", s, least, most)
		}
		return n, nil
	}
}

func port(s string) (uint16, error) {
	n, err := strconv.ParseUint(s, 10, 16)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", s)
	}
	return uint16(n), nil
}

func cores(s string) (float64, error) {
	// The kernel's smallest quota is a hundredth of its default period.
	if n, err := strconv.ParseFloat(s, 64); err == nil && n >= 0.01 && n <= 4096 {
		return n, nil
	}
	return 0, fmt.Errorf("%q is not a number of cores from 0.01 to 4096, such as 0.5", s)
}

func memorySize(s string) (int64, error) {
	if n, err := units.RAMInBytes(s); err == nil && n >= 8*units.MiB && n <= units.PiB {
		return n, nil
	}
	return 0, fmt.Errorf("%q is not a size of 8M or more: write it with a unit, such as 512M or 2G", s)
}

func duration(most time.Duration) func(string) (time.Duration, error) {
	return func(s string) (time.Duration, error) {
		if d, err := time.ParseDuration(strings.ToLower(s)); err == nil && d > 0 && d <= most {
			return d, nil
		}
		return 0, fmt.Errorf("%q is not a duration of at most %v, such as 90s or 10m", s, most)
	}
}

func orOff[T any](parse func(string) (T, error)) func(string) (T, error) {
	return func(s string) (off T, _ error) {
		if strings.EqualFold(s, "off") {
			return off, nil
		}
		return parse(s)
	}
}

// variableName never quotes the value in its error: that may be a secret.
func variableName(s string) (string, error) {
	name, _, _ := strings.Cut(s, "=")
	if !madeOf(name, lower+upper+digits+"_.-") || strings.ContainsRune(s, 0) {
		return "", errors.New("write NAME or NAME=VALUE, with a name of letters, digits and underscores")
	}
	return name, nil
}

func variable(s string) (string, error) {
	_, err := variableName(s)
	return s, err
}

func bareVariable(s string) (string, error) {
	if !madeOf(s, lower+upper+digits+"_") {
		return "", errors.New("give the name of a variable, not its value")
	}
	return s, nil
}

func scope(s string) (string, error) {
	for part := range strings.SplitSeq(s, "/") {
		if !madeOf(part, lower+upper+digits+"_.-") || len(s) > 256 {
			return "", fmt.Errorf("%q cannot be a scope: join words of letters, digits, dots, dashes and underscores with slashes, as in cursor/shop", s)
		}
	}
	return strings.ToLower(s), nil
}

func prefix(s string) (string, error) {
	if s != "" && (!madeOf(s, lower+upper+digits+"_-") || len(s) > 34) {
		return "", fmt.Errorf("%q cannot be a prefix: use up to 34 letters, digits, dashes and underscores", s)
	}
	return s, nil
}

func revisions(s string) ([]string, error) {
	known := []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}
	if strings.EqualFold(s, "all") {
		return known, nil
	}
	asked := strings.Fields(strings.ReplaceAll(s, ",", " "))
	if len(asked) == 0 || slices.ContainsFunc(asked, func(r string) bool { return !slices.Contains(known, r) }) {
		return nil, fmt.Errorf("%q is not all, nor a list out of %s", s, strings.Join(known, ","))
	}
	return slices.DeleteFunc(known, func(r string) bool { return !slices.Contains(asked, r) }), nil
}

// endpoint never quotes the value in its error: a URL can hold a password.
func endpoint(s string) (string, error) {
	if u, err := url.Parse(s); err != nil || !SecureURL(u) {
		return "", errors.New("give an https URL, or an http URL on this machine such as http://localhost:11434/v1")
	}
	return s, nil
}

// An Export is one value of --log-export.
type Export struct {
	Service string
	Socket  string
}

// The services that an [Export] can name.
const (
	Journald = "journald"
	Syslog   = "syslog"
)

func parseExport(s string) (Export, error) {
	service, socket, custom := strings.Cut(s, ":")
	service = strings.ToLower(service)
	usual, known := map[string]string{Journald: "/run/systemd/journal/socket", Syslog: "/dev/log"}[service]
	if !custom {
		socket = usual
	}
	if !known || !filepath.IsAbs(socket) {
		return Export{}, fmt.Errorf("%q is neither journald nor syslog, alone or with a socket as in syslog:/dev/log", s)
	}
	return Export{service, socket}, nil
}

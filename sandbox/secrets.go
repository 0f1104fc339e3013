package sandbox

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox/internal/intercept"
	"stockade/sandbox/internal/mask"
)

// withholdSecrets takes the real values out of the plan, before anything is made
// from it. From here on only the proxy has them.
func (plan *Plan) withholdSecrets() (*intercept.Proxy, error) {
	if len(plan.Secrets)+len(plan.Requests) == 0 {
		return nil, nil
	}
	if plan.Backend == None {
		return nil, &Error{CauseGrant, fmt.Errorf("the backend %s can neither keep a secret nor hold requests to rules", None), "use --backend native"}
	}
	config := intercept.Config{Rules: plan.Requests, Roots: namedCertificates(plan.Env, readOnMachine)}
	placeholders := map[string]string{} // by value: two variables may hold the same
	for _, grant := range plan.Secrets {
		value := strings.TrimSpace(lookupEnv(plan.Image.under(plan.Env), grant.Name))
		if len(value) < profiles.MinSecret || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, &Error{CauseGrant, fmt.Errorf("%s cannot have a placeholder: it must be one line of %d characters or more", grant.Name, profiles.MinSecret),
				"correct it, or pass it with --env in place of --secret"}
		}
		if placeholders[value] == "" {
			placeholders[value] = mask.Placeholder(value)
			config.Masker = config.Masker.With(value, placeholders[value])
		}
		grant.Hosts = slices.DeleteFunc(slices.Clone(grant.Hosts), func(host profiles.HostGrant) bool { return !plan.grantsByName(host) })
		config.Secrets = append(config.Secrets, intercept.Secret{SecretGrant: grant, Value: value, Placeholder: placeholders[value]})
	}
	masked := func(texts []string) (out []string) {
		for _, text := range texts {
			out = append(out, config.Masker.Text(text))
		}
		return out
	}
	plan.Env, plan.Args = masked(plan.Env), masked(plan.Args)
	if plan.Image != nil {
		plan.Image = new(*plan.Image) // the caller's is for its next start too
		plan.Image.Env = masked(plan.Image.Env)
	}
	proxy, err := intercept.New(config)
	if err != nil {
		return nil, fmt.Errorf("making the sandbox's certificate authority: %w", err)
	}
	plan.trusted = trustedBy(plan, config.Roots)
	plan.Env = withTrust(plan.Env)
	return proxy, nil
}

// grantsByName leaves out [profiles.Public], which is no word of the user's for any one host.
func (plan *Plan) grantsByName(host profiles.HostGrant) bool {
	return slices.ContainsFunc(plan.Net, func(g profiles.HostGrant) bool {
		return g.Opens(host.Port) && (g.Names(host.Host) || host.Host == profiles.Localhost && (g.Host == "127.0.0.1" || g.Host == "::1"))
	})
}

// maskedCopies returns the [layout.Request.Substitute] that shows a file which
// holds a secret as a copy, made in dir, which holds the placeholder.
func (plan *Plan) maskedCopies(proxy *intercept.Proxy, dir string) func(path string) (string, error) {
	if proxy == nil || len(proxy.Secrets) == 0 {
		return nil
	}
	return func(path string) (string, error) {
		const largest = 4 << 20
		content, _ := files.ReadRegular(files.NoFollow, path, largest) // a larger one is data, such as a database
		masked := proxy.Masker.Text(string(content))
		if masked == string(content) {
			return "", nil
		}
		plan.alert(AlertSecretInFile, path, "holds a secret. The server gets a read-only copy with the placeholder, "+
			"but sees the real file if that is replaced while it runs: move the secret to `stockade secret set`")
		file, err := os.CreateTemp(dir, "masked")
		if err != nil {
			return "", err
		}
		defer file.Close()
		_, err = file.WriteString(masked)
		return file.Name(), err
	}
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/profiles"
	"stockade/supervisor"
)

var loginCommand = command{
	name:    "login",
	usage:   []string{"[flags] [settings] NAME", "[flags] [settings] --url URL"},
	summary: "log in to a remote server",
	about: "Opens the server's login page in $BROWSER or the desktop's, prints its address, and stores the tokens. " +
		"A server that is running takes them up with no restart.\n\n" +
		"Over SSH, open the address on any machine and paste the one at which the browser ends, or use --device.",
	example: "stockade login linear",
	servers: true,
	setup: func(flags *pflag.FlagSet) func(*call) error {
		device := flags.Bool("device", false, "get a code to enter on another device")
		noBrowser := flags.Bool("no-browser", false, "only print the address")
		timeout := flags.Duration("timeout", 10*time.Minute, "give up after this `DURATION`")
		place, asJSON := placeFlag(flags), jsonFlag(flags)
		settings := settingFlags(flags, settingsBesidesLogin()...)
		return func(c *call) error {
			if len(c.args) != 1 && c.command == nil {
				return usagef("name one server, or give its --url; `stockade status` lists them")
			}
			store, opts, err := c.loginTarget(settings)
			if err != nil {
				return err
			}
			signal.Ignore(syscall.SIGTTIN) // in the background, reading for a paste would stop us
			ctx, stop := untilSignal()
			defer stop()
			ctx, cancel := context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("nobody logged in within %s", *timeout))
			defer cancel()
			name, login, err := store.Login(ctx, opts, supervisor.Interaction{
				Device: *device, Place: *place, Pasted: os.Stdin,
				Show: func(p supervisor.LoginPrompt) { showPrompt(c.err, p, !*noBrowser && !*device) },
				Warn: func(text string) { c.err.errorf("%s", text) },
			})
			if err != nil && name == "" && ctx.Err() != nil {
				return fmt.Errorf("%w, so nothing has changed", context.Cause(ctx))
			} else if err != nil {
				return err
			}
			return c.out.result(*asJSON, login, true, func() {
				c.out.say("", "%s Its tokens lie in %s.", c.out.paint(green, "Logged in to %s.", name), describePlace(login.Place, login.File))
			})
		}
	},
}

var logoutCommand = command{
	name:    "logout",
	usage:   []string{"[flags] NAME"},
	summary: "delete a remote server's tokens",
	about:   "Deletes the server's tokens, and asks their issuer to revoke them. A server that is running stops using them at once.",
	example: "stockade logout linear",
	servers: true,
	setup: func(flags *pflag.FlagSet) func(*call) error {
		asJSON := jsonFlag(flags)
		return withStore(oneServer, func(c *call, store *supervisor.Store) error {
			ctx, stop := untilSignal()
			defer stop()
			_, opts, err := c.loginTarget(profiles.Layer{})
			if err != nil { // its line is gone, and the tokens must go all the same
				opts = supervisor.Options{Environ: os.Environ()}
			}
			unrevoked, err := store.Logout(ctx, c.args[0], opts)
			if err != nil {
				return err
			}
			outcome := struct {
				Revoked bool `json:"revoked"`
			}{unrevoked == nil}
			return c.out.result(*asJSON, outcome, true, func() {
				if c.out.printf("Logged out of %s.\n", c.args[0]); unrevoked != nil {
					c.out.say("", "Its issuer has not revoked the tokens: %v. You can withdraw stockade's access in your account there.", unrevoked)
				}
			})
		})
	},
}

// loginTarget prefers a wrapped entry to the record of its last start: it may
// never have started, or have been given login settings since.
func (c *call) loginTarget(settings profiles.Layer) (*supervisor.Store, supervisor.Options, error) {
	store, opts, err := c.target(settings)
	if store == nil || c.command != nil {
		return store, opts, err
	}
	for _, s := range machineOf(store).Known().Servers {
		if !s.Wrapped() || s.Name != c.args[0] {
			continue
		}
		var args []string
		for _, word := range s.Entry.Argv[2:] {
			args = append(args, s.Entry.Expand(word))
		}
		flags, command, invalid := parseRun(args)
		if invalid != nil || err == nil && !slices.Equal(command, opts.Command) || strings.Contains(strings.Join(command, " "), hostconfig.Unknown) {
			continue
		}
		for word, values := range settings.Set {
			flags[word] = append(flags[word], values...)
		}
		_, variables := machineOf(store).Configured(s.Name)
		settings.Set = flags
		return store, supervisor.Options{Command: command, Flags: settings, Dir: cmp.Or(opts.Dir, store.Home()), Environ: append(os.Environ(), variables...)}, checkSettings(settings)
	}
	return store, opts, err
}

func settingsBesidesLogin() (names []string) {
	for _, word := range profiles.Vocabulary() {
		if word.Name != "name" && !strings.HasPrefix(word.Name, "oauth-") {
			names = append(names, word.Name)
		}
	}
	return names
}

func showPrompt(t *terminal, p supervisor.LoginPrompt, open bool) {
	t.say("", "Log in at %s, for the scopes: %s", p.Issuer, cmp.Or(strings.Join(p.Scopes, " "), "(its default)"))
	t.printf("\n  %s\n\n", p.URL)
	if p.Code != "" {
		t.say("", "Open that on any device, and enter the code %s", t.paint(bold, "%s", p.Code))
		return
	}
	step := "Open that in a browser."
	if open && openBrowser(p.URL) == nil {
		step = "That should open in your browser."
	}
	t.say("", "%s If it is on another machine, it will end at a page that does not load: paste that page's address here.", step)
}

// openBrowser goes by the convention for $BROWSER: commands between colons, with
// %s for the address. The address is a server's, so no shell sees it.
func openBrowser(address string) error {
	// A BROWSER may quote it for a shell of its own.
	inert := strings.NewReplacer("'", "%27", `"`, "%22", "`", "%60", "$", "%24", `\`, "%5C", " ", "%20")
	commands := strings.Split(os.Getenv("BROWSER"), ":")
	if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" { // or xdg-open takes a text browser
		commands = append(commands, "xdg-open")
	}
	for _, command := range commands {
		words, _ := shlex.Split(command) // one that cannot be split is passed over
		if _, err := exec.LookPath(command); err == nil {
			words = []string{command} // its path may have spaces
		} else if len(words) == 0 {
			continue
		}
		if !slices.ContainsFunc(words[1:], func(word string) bool { return strings.Contains(word, "%s") }) {
			words = append(words, "%s")
		}
		for i := 1; i < len(words); i++ {
			words[i] = strings.ReplaceAll(words[i], "%s", inert.Replace(address))
		}
		browser := exec.Command(words[0], words[1:]...)
		browser.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it outlives us, and Ctrl-C
		if browser.Start() == nil {
			return browser.Process.Release()
		}
	}
	return errors.New("there is no browser")
}

// showLogin is status's line on a login.
func showLogin(t *terminal, name string, l *supervisor.Login) {
	if l == nil {
		return
	}
	text := sprintf("at %s, with its tokens in %s", l.Issuer, describePlace(l.Place, l.File))
	if l.Ended {
		text = t.paint(yellow, "ended by %s:", l.Issuer) + sprintf(" run `stockade login %s`", name)
	}
	t.field("  login", labelColumns, text)
	if len(l.Scopes) > 0 {
		t.field("  scopes", labelColumns, sprintf("%s", strings.Join(l.Scopes, " ")))
	}
	if len(l.Missing) > 0 {
		t.field("  it wants", labelColumns, t.paint(yellow, "%s", strings.Join(l.Missing, " "))+sprintf(", which `stockade login %s` asks for unless --oauth-scope is set", name))
	}
}

package keystore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

// Why the keyring cannot be used.
var (
	ErrLocked    = errors.New("the desktop's keyring is locked: unlock it, and try again")
	ErrNoKeyring = errors.New("no keyring answers on this session's bus: use your desktop session, or store the value again with --store file")
)

// The names of the Secret Service API, version 0.2.
const (
	service     = "org.freedesktop.secrets"
	servicePath = "/org/freedesktop/secrets"
	api         = "org.freedesktop.Secret."
	noObject    = dbus.ObjectPath("/")
)

// A keyring is the Secret Service on one bus. The libraries for it wait on
// prompts for ever, and may start dbus-launch.
type keyring struct {
	bus     string
	timeout time.Duration
}

// sessionKeyring can do with the uid alone, as hosts strip the variable.
func sessionKeyring() keyring {
	bus := os.Getenv("DBUS_SESSION_BUS_ADDRESS")
	if bus == "" || strings.HasPrefix(bus, "autolaunch:") {
		bus = "unix:path=/run/user/" + strconv.Itoa(os.Geteuid()) + "/bus"
	}
	return keyring{bus: bus, timeout: 3 * time.Second}
}

// An item names one value in the keyring.
type item struct{ store, kind, name string }

func (it item) label() string { return "stockade " + it.kind + " " + it.name }

func (it item) attributes() map[string]string {
	return map[string]string{"application": "stockade", "store": it.store, "kind": it.kind, "name": it.name}
}

// A secret is the API's structure of that name.
type secret struct {
	Session     dbus.ObjectPath
	Parameters  []byte
	Value       []byte
	ContentType string
}

func (k keyring) get(it item) (value string, err error) {
	err = k.with(func(c connection) error {
		found, err := c.search(it)
		if err != nil {
			return err
		} else if len(found) == 0 {
			if _, err := c.collection(); err != nil { // some keyrings hide what is locked
				return err
			}
			return fmt.Errorf("%w: the item %q is gone from the keyring", ErrNotFound, it.label())
		}
		session, err := c.session()
		if err != nil {
			return err
		}
		var s secret
		err = c.call(found[0], api+"Item.GetSecret", session).Store(&s)
		value = string(s.Value)
		return err
	})
	return value, err
}

func (k keyring) set(it item, value string) error {
	return k.with(func(c connection) error {
		found, err := c.search(it)
		if err != nil {
			return err
		}
		session, err := c.session()
		if err != nil {
			return err
		}
		s := secret{Session: session, Value: []byte(value), ContentType: "text/plain"}
		if len(found) > 0 { // perhaps in a collection that is no longer the default
			return c.call(found[0], api+"Item.SetSecret", s).Err
		}
		collection, err := c.collection()
		if err != nil {
			return err
		}
		properties := map[string]dbus.Variant{api + "Item.Label": dbus.MakeVariant(it.label()), api + "Item.Attributes": dbus.MakeVariant(it.attributes())}
		var created, prompt dbus.ObjectPath
		err = c.call(collection, api+"Collection.CreateItem", properties, s, true).Store(&created, &prompt)
		return unprompted(prompt, err)
	})
}

func (k keyring) remove(it item) error {
	return k.with(func(c connection) error {
		found, err := c.search(it)
		for _, path := range found {
			var prompt dbus.ObjectPath
			failed := c.call(path, api+"Item.Delete").Store(&prompt)
			err = errors.Join(err, unprompted(prompt, failed))
		}
		return err
	})
}

func (k keyring) ready() error {
	return k.with(func(c connection) error {
		_, err := c.collection()
		return err
	})
}

func unprompted(prompt dbus.ObjectPath, err error) error {
	if err == nil && prompt != noObject {
		return errors.New("the desktop's keyring wants to ask you first, which stockade does not wait for: let it trust applications, or use --store file")
	}
	return err
}

// with runs work on a connection of its own, which is cut at the timeout.
func (k keyring) with(work func(connection) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), k.timeout)
	defer cancel()
	if !strings.HasPrefix(k.bus, "unix:") { // values cross the bus as they are
		return ErrNoKeyring
	}
	conn, err := dbus.Dial(k.bus, dbus.WithContext(ctx))
	if err != nil {
		return ErrNoKeyring
	}
	defer conn.Close()
	c := connection{conn}
	if err = c.greet(); err == nil {
		err = work(c)
	}
	refusal, refused := errors.AsType[dbus.Error](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("the desktop's keyring did not answer within %s: restart it, or store the value again with --store file", k.timeout)
	case refusal.Name == api+"Error.IsLocked":
		return ErrLocked
	case refused:
		return fmt.Errorf("the desktop's keyring says: %w", err)
	}
	return err
}

type connection struct{ *dbus.Conn }

// greet joins the bus, and sees that it has the service or can start it.
func (c connection) greet() error {
	if c.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}) != nil {
		return ErrNoKeyring // another user's bus, as after su
	}
	if err := c.Hello(); err != nil {
		return err
	}
	for _, list := range []string{"ListNames", "ListActivatableNames"} {
		var names []string
		if err := c.BusObject().Call("org.freedesktop.DBus."+list, 0).Store(&names); err != nil || slices.Contains(names, service) {
			return err
		}
	}
	return ErrNoKeyring
}

func (c connection) call(path dbus.ObjectPath, method string, args ...any) *dbus.Call {
	return c.Object(service, path).CallWithContext(c.Context(), method, 0, args...)
}

func (c connection) session() (session dbus.ObjectPath, err error) {
	var output dbus.Variant
	err = c.call(servicePath, api+"Service.OpenSession", "plain", dbus.MakeVariant("")).Store(&output, &session)
	return session, err
}

func (c connection) search(it item) ([]dbus.ObjectPath, error) {
	var unlocked, locked []dbus.ObjectPath
	if err := c.call(servicePath, api+"Service.SearchItems", it.attributes()).Store(&unlocked, &locked); err != nil {
		return nil, err
	} else if len(locked) > 0 {
		return nil, ErrLocked
	}
	return unlocked, nil
}

// collection returns the default collection, if it is unlocked.
func (c connection) collection() (path dbus.ObjectPath, err error) {
	if err := c.call(servicePath, api+"Service.ReadAlias", "default").Store(&path); err != nil {
		return "", err
	} else if path == noObject {
		return "", errors.New("the desktop's keyring has no default collection: make one, or use --store file")
	}
	var locked bool
	if err = c.call(path, "org.freedesktop.DBus.Properties.Get", api+"Collection", "Locked").Store(&locked); err == nil && locked {
		err = ErrLocked
	}
	return path, err
}

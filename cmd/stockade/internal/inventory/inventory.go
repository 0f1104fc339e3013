// Package inventory lists the MCP servers of a machine, and merges the lists of
// many. [Reader.Own] reads one account, [Reader.All] has that done for every
// account, and [Merge] answers questions about a fleet. docs/inventory.md has the format.
package inventory

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"stockade/cmd/stockade/internal/wrapping"
)

const (
	format  = "stockade-inventory"
	version = 1
)

// An Inventory is one machine at one time. It holds no argument and no variable's value.
type Inventory struct {
	Format    string    `json:"format"`
	Version   int       `json:"version"`
	Stockade  string    `json:"stockade"`
	Collected time.Time `json:"collected"`
	Machine   string    `json:"machine"`
	MachineID string    `json:"machine_id,omitempty"`
	// Whole is false if an ordinary user took it, of their own account.
	Whole bool  `json:"whole"`
	Floor Floor `json:"floor"`
	// System has the entries of the administrator's configs. One that an account has started is also among its own.
	System   Holdings  `json:"system"`
	Accounts []Account `json:"accounts"`
}

// A Floor is the state of /etc/stockade.
type Floor struct {
	Mode   string `json:"mode"`
	Digest string `json:"digest,omitempty"`
	Error  string `json:"error,omitempty"`
}

// An Account is one user. Root vouches for all but its holdings.
type Account struct {
	Name  string `json:"name"`
	UID   int    `json:"uid"`
	Home  string `json:"home"`
	Error string `json:"error,omitempty"` // why nothing is known of it
	Holdings
}

// Holdings are servers, and the files that may hold more.
type Holdings struct {
	Servers    []Server         `json:"servers"`
	Unreadable []wrapping.Fault `json:"unreadable"`
}

// A Server is an entry of a host's config, or one that only stockade's records know.
type Server struct {
	Name     string          `json:"name,omitempty"`
	Entry    string          `json:"entry,omitempty"`
	Host     string          `json:"host,omitempty"`
	File     string          `json:"file,omitempty"`
	Project  string          `json:"project,omitempty"`
	Plugin   string          `json:"plugin,omitempty"`
	Disabled bool            `json:"disabled,omitempty"`
	Status   wrapping.Status `json:"status"`
	Binary   string          `json:"binary,omitempty"` // the stockade that its entry starts

	Program string `json:"program,omitempty"`
	// Package, Version, Digest and Dependencies are of its last start.
	Package      string   `json:"package,omitempty"`
	Version      string   `json:"version,omitempty"`
	Digest       string   `json:"digest,omitempty"`
	Dependencies []string `json:"dependencies,omitempty"`
	// Asks has the packages that its entry names today.
	Asks []string `json:"asks,omitempty"`

	Grants    map[string][]string `json:"grants,omitempty"`
	LastStart time.Time           `json:"last_start,omitzero"`
	Running   bool                `json:"running,omitempty"`
	Refused   string              `json:"refused,omitempty"` // by the floor, at its next start
}

var errNoInventory = errors.New("it is not from `stockade inventory`")

// parse keeps to the members that it knows, since a later release may add more within a version.
func parse(data []byte) (*Inventory, error) {
	var inv Inventory
	switch err := json.Unmarshal(data, &inv); {
	case inv.Format == format && inv.Version > version:
		return nil, fmt.Errorf("its format has version %d: read it with a newer stockade", inv.Version)
	case inv.Format == format && err != nil:
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	case inv.Format != format || inv.Version != version:
		return nil, errNoInventory
	}
	return &inv, nil
}

// Package accounts lets root act for every account of a machine without touching
// its files. [List] finds the accounts, and [Account.Run] runs stockade as one.
//
// The account's owner can stop, trace or replace that child. So it gets nothing
// of root's, it is waited for only so long, and its output is the owner's word.
package accounts

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/moby/sys/user"
)

// An Account is an entry of the user database.
type Account struct {
	Name     string
	UID, GID int
	Home     string
	Login    bool // it has a shell, and so is no service's
}

// List returns the accounts in the order of their ids. A directory service seldom
// lists its users, so the owners of the folders in /home are asked for by id.
func List(ctx context.Context) ([]Account, error) {
	all, err := getent(ctx)
	if err != nil {
		return nil, err
	}
	if ids := unlistedOwners("/home", all); len(ids) > 0 {
		more, err := getent(ctx, ids...)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	slices.SortStableFunc(all, func(a, b Account) int { return cmp.Or(cmp.Compare(a.UID, b.UID), cmp.Compare(a.Home, b.Home)) })
	return slices.CompactFunc(all, func(a, b Account) bool { return a.UID == b.UID && a.Home == b.Home }), nil
}

func getent(ctx context.Context, ids ...string) (all []Account, _ error) {
	const someUnknown = 2 // the owner of a folder that has outlived its account
	cmd := exec.CommandContext(ctx, "/usr/bin/getent", append([]string{"passwd"}, ids...)...)
	out, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != someUnknown {
		return nil, fmt.Errorf("listing the accounts with getent: %w", err)
	}
	users, err := user.ParsePasswd(strings.NewReader(string(out)))
	for _, u := range users {
		service := slices.Contains([]string{"nologin", "false", "sync", "shutdown", "halt"}, filepath.Base(u.Shell))
		all = append(all, Account{u.Name, u.Uid, u.Gid, u.Home, !service})
	}
	return all, err
}

// unlistedOwners looks at TOP/NAME and TOP/DOMAIN/NAME. It enters only folders that are
// nobody's home and that root alone can fill, or a user could make the list too long for getent.
func unlistedOwners(top string, listed []Account) (ids []string) {
	var look func(dir string)
	look = func(dir string) {
		entries, _ := os.ReadDir(dir) // not every machine has it
		for _, e := range entries {
			path := filepath.Join(dir, e.Name())
			if !e.IsDir() || slices.ContainsFunc(listed, func(a Account) bool { return a.Home == path }) {
				continue
			}
			info, err := e.Info()
			if err != nil {
				continue
			}
			if uid := info.Sys().(*syscall.Stat_t).Uid; uid != 0 {
				ids = append(ids, strconv.FormatUint(uint64(uid), 10))
			} else if dir == top && info.Mode()&0o022 == 0 {
				look(path)
			}
		}
	}
	look(top)
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// Each calls do for every account, a few at a time, and returns the results in order.
func Each[T any](all []Account, do func(Account) T) []T {
	results, turns := make([]T, len(all)), make(chan struct{}, 4)
	var wg sync.WaitGroup
	for i, a := range all {
		turns <- struct{}{}
		wg.Go(func() {
			results[i] = do(a)
			<-turns
		})
	}
	wg.Wait()
	return results
}

package launcher

import "strings"

// A test holds these tables against the launchers' own help. The variables that
// only configure the package manager are not here: package registry passes them on.

var nodeFlags = flags{
	applied: `NPM_CONFIG_PACKAGE/-p/--package= NPM_CONFIG_CALL/-c/--call= -C/--dir/--prefix= --node-options=
		-y/--yes --no-yes/--no-install/--no -b/--bun`,
	source: "--registry=",
	passed: "--before= --min-release-age= --tag= --omit= --include= --legacy-peer-deps --strict-ssl --no-strict-ssl --engine-strict",
	ignored: `--loglevel= --reporter= -q/--quiet -s/--silent -d/--verbose --progress --no-progress --color --no-color
		--cache= --prefer-offline --prefer-online --offline -f/--force --ignore-existing --no-package-lock
		--no-update-notifier --no-fund --no-audit --include-workspace-root --no-workspaces ` +
		// Only --install-scripts decides these.
		"--ignore-scripts --foreground-scripts --allow-build= --allow-scripts= --strict-allow-scripts --dangerously-allow-all-scripts",
	refused: `NPM_CONFIG_WORKSPACE/-w/--workspace= NPM_CONFIG_WORKSPACES/--ws/--workspaces --shell/--script-shell=
		--userconfig= --globalconfig= --proxy= --https-proxy= --cafile=`,
}

var uvFlags = flags{
	applied: `--from= -w/--with= --with-editable= -p/--python= UV_ISOLATED/--isolated UV_ENV_FILE/--env-file= UV_NO_ENV_FILE/--no-env-file
		UV_WORKING_DIR/--directory= UV_PROJECT/--project= UV_NO_PROJECT/--no-project --active -m/--module -s/--script`,
	source: "--index= --default-index= -i/--index-url= --extra-index-url= -f/--find-links=",
	sourceFile: `--with-requirements= UV_CONSTRAINT/-c/--constraint/--constraints= UV_OVERRIDE/--override/--overrides=
		UV_BUILD_CONSTRAINT/-b/--build-constraint/--build-constraints=`,
	passed: `--no-index --index-strategy= --resolution= --prerelease= --prerelease-package= UV_FORK_STRATEGY/--fork-strategy=
		--exclude-newer= --exclude-newer-package= UV_NO_SOURCES/--no-sources UV_NO_SOURCES_PACKAGE/--no-sources-package=
		UV_TORCH_BACKEND/--torch-backend= --python-platform= -C/--config-settings/--config-setting= --config-settings-package=
		UV_NO_BUILD/--no-build UV_NO_BUILD_PACKAGE/--no-build-package= UV_NO_BINARY/--no-binary UV_NO_BINARY_PACKAGE/--no-binary-package=
		UV_NO_BUILD_ISOLATION/--no-build-isolation --no-build-isolation-package=`,
	passedAll: `--trusted-host/--allow-insecure-host= --native-tls --system-certs --no-config
		--python-preference= UV_MANAGED_PYTHON/--managed-python UV_NO_MANAGED_PYTHON/--no-managed-python`,
	ofProject: `--extra= --no-extra= --all-extras --group= UV_NO_GROUP/--no-group= --only-group= --all-groups
		UV_NO_DEV/--no-dev --only-dev UV_NO_DEFAULT_GROUPS/--no-default-groups`,
	ignored: `-q/--quiet -v/--verbose --color= UV_NO_PROGRESS/--no-progress --preview UV_OFFLINE/--offline UV_PYTHON_DOWNLOADS/--no-python-downloads
		UV_NO_CACHE/-n/--no-cache-dir/--no-cache UV_CACHE_DIR/--cache-dir= UV_LINK_MODE/--link-mode= UV_COMPILE_BYTECODE/--compile-bytecode
		--refresh --refresh-package= --reinstall --reinstall-package= -U/--upgrade -P/--upgrade-package= --upgrade-group=
		UV_FROZEN/--frozen UV_LOCKED/--locked UV_NO_SYNC/--no-sync --exact UV_NO_EDITABLE/--no-editable --no-editable-package= --package= --all-packages`,
	refused: "UV_KEYRING_PROVIDER/--keyring-provider= --config-file= --lfs --gui-script -h/--help -V/--version",
}

var pipxFlags = flags{applied: "--spec/--from= --with= --python=", source: "-i/--index-url=", ignored: "-q/--quiet -v/--verbose --no-cache"}

// NamesRequirements reports whether one of a [Want]'s options names a file of requirements.
func NamesRequirements(option string) bool { return effectOf(option) == sourceFile }

// ForEveryCommand reports whether one of a [Want]'s options also bears on making its environment.
func ForEveryCommand(option string) bool { return effectOf(option) == passedAll }

func effectOf(option string) effect {
	name, _, _ := strings.Cut(option, "=")
	o, _, _ := uvFlags.lookup(name)
	return o.effect
}

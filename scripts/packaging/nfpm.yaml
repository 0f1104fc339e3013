# Read by scripts/package, which sets the variables.
name: stockade
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: devel
priority: optional
maintainer: ${MAINTAINER}
license: Apache-2.0
description: |
  Sandbox and filter for local MCP servers
  stockade runs each local MCP server in a read-only sandbox with no network,
  and checks every message between it and the IDE.

# Nothing in /etc is the package's, so no upgrade or removal touches a policy.
contents:
  - {src: bin/stockade, dst: /usr/bin/stockade}
  - {src: lib/systemd/user/*, dst: /usr/lib/systemd/user/}
  - {src: lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: share/stockade, dst: /usr/share/stockade, type: tree}
  - {src: share/doc/stockade, dst: /usr/share/doc/stockade, type: tree}
  - {src: share/bash-completion/completions/stockade, dst: /usr/share/bash-completion/completions/stockade}
  - {src: share/fish/vendor_completions.d/stockade.fish, dst: /usr/share/fish/vendor_completions.d/stockade.fish}
  - {src: share/zsh/site-functions/_stockade, dst: /usr/share/zsh/site-functions/_stockade, packager: rpm}
  - {src: share/zsh/site-functions/_stockade, dst: /usr/share/zsh/vendor-completions/_stockade, packager: deb}
  # These stay even on a system that leaves out docs.
  - {src: share/doc/stockade/NOTICES, dst: /usr/share/licenses/stockade/NOTICES, type: licence, packager: rpm}
  - {src: share/doc/stockade/NOTICES, dst: /usr/share/licenses/stockade/NOTICES, packager: deb}
  - {src: ../copyright, dst: /usr/share/doc/stockade/copyright, packager: deb}
  - {src: ../changelog.gz, dst: /usr/share/doc/stockade/changelog.Debian.gz, packager: deb}
  - {src: ../lintian-overrides, dst: /usr/share/lintian/overrides/stockade, packager: deb}

overrides:
  deb:
    depends: ["libc6 (>= ${GLIBC})", "libseccomp2 (>= 2.5.0)"]
    suggests: [runsc]
    scripts: {postinstall: ../postinst, preremove: ../prerm}
  rpm:
    depends: ["libc.so.6(GLIBC_${GLIBC})(64bit)", "libseccomp.so.2()(64bit)"]
    scripts: {preremove: ../prerm}

deb:
  compression: gzip
  signature: {key_file: "${SIGNING_KEY}"}
  triggers:
    interest_noawait: [/etc/apparmor.d/abi] # an upgrade to a release that needs the profile
rpm:
  buildhost: stockade
  signature: {key_file: "${SIGNING_KEY}"}

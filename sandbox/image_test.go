package sandbox_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"stockade/sandbox"
)

// withImage gives the world an image that holds a static BusyBox, and so no C library.
func (w *world) withImage() *sandbox.Image {
	w.t.Helper()
	path, _ := exec.LookPath("busybox")
	program, err := os.ReadFile(path)
	if err != nil && os.Getenv("CI") != "true" {
		w.t.Skip("busybox-static is not installed")
	}
	check(w.t, errors.Join(err, os.WriteFile(w.folder("im,a:ge/opt/bin")+"/sh", program, 0o755)))
	w.file("im,a:ge/app/dist/code")
	w.link("im,a:ge/bin", "/opt/bin")
	w.Image = &sandbox.Image{Files: w.path("im,a:ge"), Dir: "/app", UID: 1234, GID: 99, Env: []string{"PATH=/bin", "A=image", "B=image"}}
	w.Path, w.Program, w.Env = "sh", nil, []string{"B=plan"}
	return w.Image
}

// wantScript runs a script in the image. In it, "no" reports a command that works.
func (w *world) wantScript(script, want string) {
	w.t.Helper()
	w.Args = []string{"sh", "-c", `no() { if ("$@") >/dev/null 2>&1; then echo "could $*"; fi; }; put() { echo new >"$1"; }` + "\n" + script}
	p, err := sandbox.Start(w.t.Context(), w.Plan)
	check(w.t, err)
	defer p.Close()
	out, _ := io.ReadAll(io.MultiReader(p.Stdout, p.Stderr))
	if got := strings.Join(strings.Fields(string(out)), " "); got != want {
		w.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func (w *world) wantContent(name, want string) {
	w.t.Helper()
	if got, _ := os.ReadFile(w.path(name)); string(got) != want {
		w.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func TestAnImageIsTheRootAndKeepsEveryGuard(t *testing.T) {
	each(t, confining, func(t *testing.T, w *world) {
		image := w.withImage()
		w.file("~/.ssh/id")
		w.file("~/work/.git/hooks/pre-commit")
		w.file("~/work/docs/a")
		w.file("shared/b")
		// Links that would lead a mount, or our own files, out of the image.
		w.link("im,a:ge/data", "../../../../srv")
		w.link("im,a:ge/dev/null", "/usr/lib")
		w.link("im,a:ge/etc/hosts", w.file("outside"))
		check(t, os.WriteFile(w.path("im,a:ge/etc/ld.so.preload"), []byte("/absent.so"), 0o644))
		w.Write, w.Read = w.paths("~/work", "~/made"), w.paths("~", "shared")
		image.Binds = []sandbox.Bind{
			{At: "/data", Source: w.path("~/work")}, {At: "/docs", Source: w.path("~/work/docs"), ReadOnly: true},
			{At: "/home", Source: w.path("~")}, {At: "/made", Source: w.path("~/made"), Create: true}, {At: "/app/dist", Volume: "v"},
		}
		w.wantScript(`echo $(id -u) $(id -g) $PWD $A $B $(cat /srv/docs/a `+w.path("shared/b")+` dist/code) $(grep -c host.docker.internal /etc/hosts)
			echo $(head -c 3 /dev/urandom | wc -c) $(grep -E '^Cap(Eff|Prm|Bnd)' /proc/self/status | grep -c 0000000000000000)
			put /data/out; put /made/out; put dist/code; put /app/scratch; put /tmp/a; put /dev/shm/a; put /dev/null; rm /etc/ld.so.preload
			no ls /usr; no ls /.image; no ls /proc/1/root/.image; no cat /home/.ssh/id; no put /docs/a; no put `+w.path("shared/b")+`
			no put /data/.git/hooks/pre-commit; no mv /data/.git /data/aside; no chroot / true; no unshare -U true`,
			"1234 99 /app image plan canarycanarycanary 1 3 3")
		for name, want := range map[string]string{
			"~/work/out": "new\n", "~/made/out": "new\n", "outside": canary,
			"im,a:ge/app/dist/code": canary, "im,a:ge/app/scratch": "", "im,a:ge/etc/ld.so.preload": "/absent.so",
		} {
			w.wantContent(name, want)
		}

		image.ReadOnly, image.Dir = true, "/absent"
		w.wantScript(`echo $PWD; cat /app/dist/code; no cat /app/scratch; no put /app/scratch; put /tmp/a; put /data/out`, "/absent new")
	})
}

func TestAnImagesMountsAreHeldToTheGrants(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sandbox.Native)
	image := w.withImage()
	w.link("im,a:ge/kernel", "/proc/sys")
	w.link("im,a:ge/pages", "/sys/kernel/mm")
	w.link("~/work/planted", "/usr/lib")
	w.Write, w.Read = w.paths("~/work"), []string{w.folder("other")}
	for want, bind := range map[string]sandbox.Bind{
		"may not be shown":      {At: "/a", Source: w.folder("ungranted")},
		"does not exist":        {At: "/a", Source: w.path("~/work/absent")},
		"\"/usr\" does not":     {At: "/a", Source: "/usr"},
		"for itself":            {At: "/kernel", Source: w.path("other")},
		"needs \"/sys":          {At: "/pages", Volume: "v"},
		"link in another mount": {At: "/w/planted", Source: w.path("other")},
	} {
		image.Binds = []sandbox.Bind{{At: "/w", Source: w.path("~/work")}, bind}
		if err := w.refused(sandbox.CauseGrant); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", bind, err, want)
		}
	}
	image.Binds, w.PrivateHome = []sandbox.Bind{{At: "/o", Source: w.path("other")}, {At: "/app/dist", Volume: "v"}}, ""
	w.wantScript(`no put /o/a; cat dist/code; put dist/code`, canary)
	w.Publish, image.Ports = []uint16{8080}, map[uint16]uint16{8080: 80}
	if err := w.refused(sandbox.CauseGrant); err == nil || !strings.Contains(err.Error(), "cannot listen on port 80") {
		t.Errorf("-p 8080:80: %v", err)
	}
	w.Path, w.Publish = "absent", nil
	_ = w.refused(sandbox.CauseProgram)
}

func TestAnImagesLinksUncoverNothing(t *testing.T) {
	each(t, confining, func(t *testing.T, w *world) {
		image := w.withImage()
		for _, name := range []string{"~/work/.git/hooks/pre-commit", "~/work/private/a", "~/work/modules/a", "~/work/open/a", "~/notes/a"} {
			w.file(name)
		}
		// The first mount covers the way to itself. HOME is shown entry by entry, and so covers nothing.
		w.link("im,a:ge/a", "/srv")
		w.link("im,a:ge/srv/work", "/srv")
		w.link("im,a:ge/home", "/srv/.git")
		w.Write, w.Read, w.PrivateHome = w.paths("~/work"), w.paths("~"), ""
		image.Binds = []sandbox.Bind{
			{At: "/a/work", Source: w.path("~/work")}, {At: "/a/work/private"}, {At: "/a/work/modules", Volume: "v"},
			{At: "/home", Source: w.path("~"), ReadOnly: true}, {At: "/app/dist", Volume: "w", ReadOnly: true},
		}
		w.wantScript(`no put /srv/.git/hooks/pre-commit; no cat /srv/private/a; no cat /srv/modules/a; cat /srv/open/a dist/code`, canary+canary)
	})
}

func TestAnImageWithASecretStillTrustsWhatItDid(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sandbox.Native)
	image := w.withImage()
	for name, mark := range map[string]string{"im,a:ge/opt/all": "OwnA", "im,a:ge/app/extra": "OwnB", "company/ca": "OwnC", "outside": "OwnD"} {
		text := "-----BEGIN CERTIFICATE-----\n" + mark + "\n-----END CERTIFICATE-----\n"
		check(t, os.WriteFile(w.file(name), []byte(text+strings.NewReplacer("CERTIFICATE", "PRIVATE KEY").Replace(text)), 0o644))
	}
	w.link("im,a:ge/etc/ssl/cert.pem", "/opt/all")
	w.link("company/link", w.path("outside"))
	image.Env = append(image.Env, "NODE_EXTRA_CA_CERTS=extra", "CURL_CA_BUNDLE=/mounted/link")
	w.Env, w.Read = append(w.Env, "REQUESTS_CA_BUNDLE=/mounted/ca"), w.paths("company")
	image.Binds = []sandbox.Bind{{At: "/mounted", Source: w.path("company")}}
	w.keep(map[string][]string{"secret": {"TOKEN=api.example.test"}})
	w.Net = w.Secrets[0].Hosts
	w.wantScript(`for file in $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS; do grep -x 'Own.' $file | sort; grep -c BEGIN $file; done`, "OwnA OwnB OwnC 4 OwnB OwnC 3")
}

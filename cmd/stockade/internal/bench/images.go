package main

import (
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// images compares the minimal server in an image with the same outside, and a first pull with tar.
func (b bench) images() {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	program := b.pack("program", filepath.Dir(b.minimal), []string{"minimal"})
	small, large := server.Listener.Addr().String()+"/small", server.Listener.Addr().String()+"/large"
	push(small, program)
	under := func(image string) []string { // no engine is there to be asked
		return []string{b.stockade, "run", "--scope", filepath.Base(image), "--", b.home + "/docker", "run", "-i", "--rm", image}
	}

	outside, inside := b.inTurn(21, b.underStockade([]string{b.minimal, "1"}, 0), under(small))
	fmt.Print("\n| images | stockade | compared with | |\n|---|---|---|---|\n")
	fmt.Printf("| a warm start | %s | outside an image | %s |\n", inside, outside)
	podman := []string{"podman", "--events-backend", "none", "run", "-i", "--rm", "--network", "none", "--cgroups", "disabled", "--tls-verify=false", small}
	b.env = []string{"XDG_RUNTIME_DIR=" + b.home}
	defer func() { _ = b.command("podman", "system", "migrate").Run() }() // which ends the process that holds its namespace
	if said, err := b.command(podman...).CombinedOutput(); err != nil {
		log.Printf("podman does not run here: %v\n%s", err, said)
	} else {
		theirs, ours := b.inTurn(11, podman, under(small))
		fmt.Printf("| the same | %s | podman | %s |\n", ours, theirs)
	}

	files := filesOf(500e6, "/usr/share", "/usr/lib")
	system := b.pack("system", "/", files)
	push(large, system, program)
	var pulls, tars samples
	var peak float64
	for range 3 {
		into, err := os.MkdirTemp(b.home, "tar")
		check(err)
		check(os.Rename(b.home+"/.cache/stockade", into+".cache")) // deleting it would keep the disk busy
		syscall.Sync()
		began := time.Now()
		check(b.command("sh", "-c", `tar -xzf "$0" -C "$1" && sync -f "$1"`, system, into).Run())
		tars = append(tars, time.Since(began))

		done := make(chan struct{})
		watched := make(chan float64)
		go func() { watched <- peakOfWorker(done) }()
		s := b.start(under(large))
		close(done)
		pulls, peak = append(pulls, s.ready), max(peak, <-watched)
		s.stop()
	}
	fmt.Printf("| a first start of 500 MB in %d files | %s, in %.0f MB | `tar -xzf` and `sync` | %s |\n", len(files), pulls, peak, tars)
}

func filesOf(bytes int64, folders ...string) (files []string) {
	for _, folder := range folders {
		check(filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().IsRegular() && info.Mode()&0o4 != 0 && info.Size() <= bytes {
				files, bytes = append(files, path[1:]), bytes-info.Size()
			}
			return nil
		}))
	}
	return files
}

func (b bench) pack(title, dir string, files []string) string {
	path := filepath.Join(b.home, title+".tar.gz")
	tar := b.command("tar", "-czf", path, "-C", dir, "--hard-dereference", "--null", "-T", "-")
	tar.Stdin = strings.NewReader(strings.Join(files, "\x00"))
	check(tar.Run())
	return path
}

func push(reference string, layers ...string) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Entrypoint: []string{"/minimal", "1"}},
	})
	check(err)
	for _, path := range layers {
		layer, err := tarball.LayerFromFile(path)
		check(err)
		image, err = mutate.AppendLayers(image, layer)
		check(err)
	}
	ref, err := name.ParseReference(reference)
	check(err)
	check(remote.Write(ref, image))
}

// peakOfWorker watches the process that pulls, which is a grandchild of ours.
func peakOfWorker(done <-chan struct{}) (mb float64) {
	peak := regexp.MustCompile(`VmHWM:\s*(\d+)`)
	for {
		select {
		case <-done:
			return mb
		case <-time.After(20 * time.Millisecond):
		}
		for _, supervisor := range children(os.Getpid()) {
			for _, pid := range children(supervisor) {
				cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
				if found := peak.FindSubmatch(status); found != nil && slices.Equal(cmdline, []byte("stockade-fetch\x00")) {
					kib, _ := strconv.ParseFloat(string(found[1]), 64)
					mb = max(mb, kib*1024/1e6)
				}
			}
		}
	}
}

package container

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestImportingThisStartsNoProcess(t *testing.T) {
	if os.Args[len(os.Args)-1] != "run" {
		if output, err := exec.Command(os.Args[0], "run").CombinedOutput(); err != nil {
			t.Errorf("as `PROGRAM run`: %v\n%s", err, output)
		}
	} else if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
		t.Error("there is a child")
	}
}

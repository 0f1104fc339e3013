// Package handover passes descriptors from inside a sandbox to its supervisor.
// The program never holds either end.
//
//	supervisor                        inside
//	                           <-     libcontainer's stage: its pid
//	the ports to listen on     ->
//	                           <-     the stage: the network's sockets
//	                           <-     the init: a seccomp listener, if tracing
//	a published port           ->
//	                           <-     the init: a connection to it, any number of times
package handover

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// FD is the descriptor on which the sandbox's side finds its end.
const FD = 5

// MaxFiles is what one message can carry.
const MaxFiles = 253

// Pair returns the two ends.
func Pair() (outside, inside *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "handover"), os.NewFile(uintptr(fds[1]), "handover"), nil
}

// Send passes on the descriptors and closes them, or passes on the failure to make them.
func Send(end *os.File, fds []int, failure error) error {
	defer func() {
		for _, fd := range fds {
			_ = unix.Close(fd)
		}
	}()
	if failure != nil {
		_, err := end.WriteString("!" + failure.Error())
		return err
	}
	return send(end, fds)
}

// SendFiles passes on copies of the files.
func SendFiles(end *os.File, files ...*os.File) error {
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	return send(end, fds)
}

func send(end *os.File, fds []int) error {
	raw, err := end.SyscallConn()
	if err != nil {
		return err
	}
	return errors.Join(raw.Write(func(socket uintptr) bool {
		err = unix.Sendmsg(int(socket), []byte("."), unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL)
		return !errors.Is(err, unix.EAGAIN)
	}), err)
}

// Receive returns what the other end gave to [Send].
func Receive(end *os.File) ([]*os.File, error) {
	raw, err := end.SyscallConn()
	if err != nil {
		return nil, err
	}
	text, control := make([]byte, 1024), make([]byte, unix.CmsgSpace(4*MaxFiles))
	var n, controlLen int
	waitErr := raw.Read(func(socket uintptr) bool {
		n, controlLen, _, _, err = unix.Recvmsg(int(socket), text, control, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	switch {
	case waitErr != nil || err != nil:
		return nil, errors.Join(waitErr, err)
	case n == 0:
		return nil, io.EOF
	case text[0] == '!':
		return nil, errors.New(string(text[1:n]))
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLen])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("the sandbox's descriptors did not arrive")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "sandbox"))
	}
	return files, err
}

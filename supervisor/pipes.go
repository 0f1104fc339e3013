package supervisor

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// hostPipe is the host's two streams as one, and notes the end of its input.
type hostPipe struct {
	in io.Reader
	io.Writer
	hangUp func()
}

func (h hostPipe) Read(p []byte) (int, error) {
	n, err := h.in.Read(p)
	if err != nil {
		h.hangUp()
	}
	return n, err
}

// A polledInput waits for the host in Go's poller. A read that blocks holds a
// thread, and the hand-overs around that take longer than checking a call. The
// host's stream is not ours to make non-blocking, but an epoll set on it is.
type polledInput struct {
	in    *os.File
	fd    uintptr
	epoll syscall.RawConn
}

// polled returns in as it is where the kernel cannot poll it, as with a file.
func polled(in *os.File) (_ io.Reader, release func()) {
	fd := in.Fd()
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return in, func() {}
	}
	err = errors.Join(unix.SetNonblock(epoll, true), unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, int(fd), &unix.EpollEvent{Events: unix.EPOLLIN}))
	set := os.NewFile(uintptr(epoll), "epoll")
	release = func() { _ = set.Close() } // it has nothing to flush
	conn, connErr := set.SyscallConn()
	if err != nil || connErr != nil {
		return in, release
	}
	return polledInput{in, fd, conn}, release
}

func (p polledInput) Read(b []byte) (int, error) {
	err := p.epoll.Read(func(uintptr) bool {
		events, err := poll(p.fd, unix.POLLIN, 0)
		return events != 0 || err != nil
	})
	if err != nil {
		return 0, err
	}
	return p.in.Read(b)
}

// poll returns the events that hold for fd, within timeout milliseconds or, for -1, ever.
func poll(fd uintptr, events int16, timeout int) (int16, error) {
	fds := []unix.PollFd{{Fd: int32(fd), Events: events}}
	for {
		if _, err := unix.Poll(fds, timeout); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents, err
		}
	}
}

// pipeBuf is how much a pipe or socket that polls as writable takes at once.
const pipeBuf = 4096

// TryWrite polls first. The host's stream may be blocking, and is not ours to change.
func (h hostPipe) TryWrite(p []byte) int {
	out, isFile := h.Writer.(*os.File)
	if !isFile || len(p) > pipeBuf {
		return 0
	}
	return writeOnce(out, p, func(fd uintptr) bool {
		events, err := poll(fd, unix.POLLOUT, 0)
		return err == nil && events == unix.POLLOUT
	})
}

// TryWrite need not poll: our end of the server's stdin is non-blocking.
func (s *process) TryWrite(p []byte) int {
	return writeOnce(s.Sandbox.Stdin, p, func(uintptr) bool { return true })
}

// writeOnce leaves any error for an ordinary Write to meet again.
func writeOnce(f *os.File, p []byte, ready func(fd uintptr) bool) (n int) {
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			if ready(fd) {
				n, _ = unix.Write(int(fd), p)
			}
		})
	}
	return max(n, 0)
}

// watchHangUp notices that the host has closed a pipe or socket even while
// input before the EOF is still unread.
func watchHangUp(in *os.File, hangUp func()) <-chan struct{} {
	hungUp, fd := make(chan struct{}), in.Fd()
	go func() {
		if _, err := poll(fd, unix.POLLRDHUP, -1); err == nil { // POLLHUP is always reported
			hangUp()
			close(hungUp)
		}
	}()
	return hungUp
}

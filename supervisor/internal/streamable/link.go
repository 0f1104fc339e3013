package streamable

import (
	"bufio"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"stockade/interpose"
)

// A link is one connection to a filter, shared by many HTTP requests.
//
// Nothing is queued between the two: a stream holds one message at a time, and
// a client that is slow to take it holds up its own link until it is cut off.
type link struct {
	legacy bool
	input  chan []byte // lines for the filter
	closed chan struct{}
	close  func()

	mu          sync.Mutex
	lastID      int64
	open        map[string]*exchange // by the key of the id that the filter sees
	streams     []*stream            // oldest first
	backlog     []interpose.Message  // what a session was sent while it had no stream
	backlogSize int
	used        time.Time
	tools       toolHeaders // of a modern link
	revision    string      // of a session, once it is agreed
}

// A stream takes messages to one HTTP response.
type stream struct {
	out     chan interpose.Message
	done    chan struct{} // closed once nothing is pending
	left    chan struct{} // closed once nobody reads out
	grant   *grant
	watcher bool // a GET, which made no request
	// pending counts the requests that are not over, and one more until they
	// have been sent: a batch can cancel all of its own.
	pending atomic.Int64
}

// finishOne counts one thing less as pending.
func (s *stream) finishOne() {
	if s.pending.Add(-1) == 0 {
		close(s.done)
	}
}

func newLink(legacy bool) *link {
	l := &link{legacy: legacy, input: make(chan []byte), closed: make(chan struct{}), open: map[string]*exchange{}, used: time.Now()}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	return l
}

// run moves lines until either side ends, and returns once the server has.
func (l *link) run(pipe io.ReadWriteCloser) {
	var both sync.WaitGroup
	both.Go(func() {
		for {
			select {
			case line := <-l.input:
				_, _ = pipe.Write(line) // if the filter has ended, the reader finds out
			case <-l.closed:
				return
			}
		}
	})
	both.Go(func() {
		defer l.close()
		lines := bufio.NewReader(pipe)
		for {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			for _, m := range interpose.ParseFiltered(line) {
				l.deliver(m)
			}
		}
	})
	<-l.closed
	pipe.Close()
	both.Wait()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// attach opens a stream for some messages of a client, and returns the lines
// to send for them, and whatever has been waiting for a stream.
func (l *link) attach(messages []interpose.Message, g *grant) (s *stream, lines []byte, waiting []interpose.Message, p *problem) {
	s = &stream{out: make(chan interpose.Message), done: make(chan struct{}), left: make(chan struct{}), grant: g, watcher: len(messages) == 0}
	s.pending.Store(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.legacy && l.repeatsID(messages) {
		return nil, nil, nil, errRepeatedID
	}
	for _, m := range messages {
		lines = append(lines, l.register(m, s).Line()...)
	}
	l.used = time.Now()
	if s.watcher || slices.ContainsFunc(messages, isRequest) {
		l.streams = append(l.streams, s)
		waiting, l.backlog, l.backlogSize = l.backlog, nil, 0
	}
	return s, lines, waiting, nil
}

// detach closes a stream, and returns the requests that it leaves unanswered.
func (l *link) detach(s *stream) (unanswered []*exchange) {
	defer close(s.left)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.streams = slices.DeleteFunc(l.streams, func(other *stream) bool { return other == s })
	l.used = time.Now()
	for id, e := range l.open {
		if e.stream == s {
			unanswered = append(unanswered, e)
			delete(l.open, id)
		}
	}
	return unanswered
}

// deliver hands a message to its stream. If that has just gone, a message that
// belongs to no request finds another.
func (l *link) deliver(m interpose.Message) {
	for {
		s, routed, last := l.route(m)
		if s == nil {
			return
		}
		select {
		case s.out <- routed:
			if last {
				s.finishOne()
			}
			return
		case <-s.left:
		}
	}
}

// idle returns how long the link has been without a stream.
func (l *link) idle() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.streams) > 0 {
		return 0
	}
	return time.Since(l.used)
}

func (l *link) expire(after time.Duration) {
	defer l.close()
	for idle := l.idle(); idle < after; idle = l.idle() {
		select {
		case <-time.After(after - idle):
		case <-l.closed:
			return
		}
	}
}

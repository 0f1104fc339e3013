// Package tail keeps the last words of a program.
package tail

import "sync"

// A Buffer keeps the last Size bytes that were written to it, from any goroutine.
type Buffer struct {
	Size int

	mu   sync.Mutex
	text []byte
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, p[max(0, len(p)-b.Size):]...)
	b.text = b.text[max(0, len(b.text)-b.Size):]
	return len(p), nil
}

// Take empties the buffer, and returns what it held.
func (b *Buffer) Take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	text := string(b.text)
	b.text = b.text[:0]
	return text
}

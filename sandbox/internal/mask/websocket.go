package mask

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// The first two bytes of a frame, by RFC 6455, 5.2.
const (
	finalBit    = 0x80
	reservedBit = 0x70 // an extension, such as compression
	controlBit  = 0x08
	maskedBit   = 0x80
	maxControl  = 125
)

// maxFragment is the most of a frame that we hold. A larger one goes on in fragments.
const maxFragment = 64 << 10

var errFrame = errors.New("the host sent a WebSocket frame that cannot be read for secrets")

// Messages is [Masker.Reader] for what a WebSocket's host sends, where a secret
// can lie across the fragments of a message. It fragments them anew, as RFC 6455,
// 5.4, lets an intermediary do.
func (m *Masker) Messages(r io.Reader) io.Reader {
	f := &frames{in: bufio.NewReader(r), message: stream{Masker: m}, payload: make([]byte, maxFragment)}
	return &pieces{next: f.next}
}

type frames struct {
	in           *bufio.Reader
	message      stream
	first        byte   // of the frame that is being read
	left         uint64 // of its payload
	payload, out []byte
}

func (f *frames) next([]byte) (_ []byte, err error) {
	if f.left == 0 {
		if f.first, f.left, err = f.header(); err != nil {
			return nil, err
		}
	}
	payload := f.payload[:min(f.left, maxFragment)]
	if _, err := io.ReadFull(f.in, payload); err != nil {
		return nil, err
	}
	f.left -= uint64(len(payload))
	first := f.first
	if f.left > 0 {
		first, f.first = first&^finalBit, first&finalBit // the rest is a continuation
	}
	if first&controlBit != 0 {
		payload = []byte(f.message.Text(string(payload)))
	} else {
		payload = f.message.push(payload, first&finalBit != 0)
	}
	f.out = appendFrame(f.out[:0], first, payload)
	return f.out, nil
}

func (f *frames) header() (first byte, length uint64, err error) {
	var head [2]byte
	if _, err := io.ReadFull(f.in, head[:]); err != nil {
		return 0, 0, err
	}
	first, length = head[0], uint64(head[1])
	if first&reservedBit != 0 || head[1]&maskedBit != 0 || first&controlBit != 0 && (length > maxControl || first&finalBit == 0) {
		return 0, 0, errFrame
	}
	var long [8]byte
	switch length {
	case 126:
		_, err = io.ReadFull(f.in, long[6:])
	case 127:
		_, err = io.ReadFull(f.in, long[:])
	default:
		return first, length, nil
	}
	return first, binary.BigEndian.Uint64(long[:]), err
}

func appendFrame(out []byte, first byte, payload []byte) []byte {
	switch n := len(payload); {
	case n <= maxControl:
		out = append(out, first, byte(n))
	case n <= math.MaxUint16:
		out = binary.BigEndian.AppendUint16(append(out, first, 126), uint16(n))
	default:
		out = binary.BigEndian.AppendUint64(append(out, first, 127), uint64(n))
	}
	return append(out, payload...)
}

package audit

import "fmt"

// maxFaults bounds the list: one is enough to distrust the log.
const maxFaults = 20

// A Verification is the outcome of checking the whole chain.
type Verification struct {
	OK      bool     `json:"ok"`
	Records int      `json:"records"`
	Last    string   `json:"last_hash,omitempty"`
	Faults  []string `json:"faults"`
}

// Verify checks every hash and link, and both ends of the log.
func (l *Log) Verify() (Verification, error) {
	h, spans, err := l.snapshot(0)
	defer closeAll(spans)
	if err != nil {
		return Verification{}, err
	}
	v := Verification{Faults: []string{}}
	fault := func(format string, args ...any) {
		if len(v.Faults) < maxFaults {
			v.Faults = append(v.Faults, fmt.Sprintf(format, args...))
		}
	}
	var last link
	for _, s := range spans {
		name, number := s.info.Name(), 0
		_, err := s.lines(0, func(line []byte) error {
			number++
			r, err := parse(line)
			switch expected := max(last.Seq, h.Pruned) + 1; {
			case err != nil:
				fault("%s line %d: %v", name, number, err)
			case r.Seq > expected:
				fault("%s line %d: %s missing before it", name, number, recordsAre(expected, r.Seq-1))
			case last.Seq > 0 && (r.Seq != last.Seq+1 || r.Prev != last.Hash):
				fault("%s line %d: record %d does not follow from the one before it", name, number, r.Seq)
			case r.Seq == h.Last.Seq && r.Hash != h.Last.Hash:
				fault("%s line %d: record %d is not the one that was written", name, number, r.Seq)
			}
			if r.Seq > 0 {
				v.Records++
				last = link{r.Seq, r.Hash}
			}
			return nil
		})
		if err != nil {
			return Verification{}, err
		}
	}
	if last.Seq < h.Last.Seq {
		fault("%s missing from the end: cut off, or lost in a power failure", recordsAre(max(last.Seq, h.Pruned)+1, h.Last.Seq))
	}
	if h.Version == 0 && v.Records > 0 {
		fault("the file head, which says where the log ends, is missing or unreadable")
	}
	v.OK, v.Last = len(v.Faults) == 0, last.Hash
	return v, nil
}

func recordsAre(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("record %d is", first)
	}
	return fmt.Sprintf("records %d to %d are", first, last)
}

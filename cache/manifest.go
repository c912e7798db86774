package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

const (
	segmentSuffix  = ".segment"
	manifestSuffix = ".manifest"
)

// A manifest says what a segment holds. It is written after the segment, so a
// segment without one is the remains of a crash.
type manifest struct {
	Format  string
	Table   string
	Columns []Column
	Splits  []Split
	// Counts has the rows that each split has here, which deletes can make fewer than its own.
	Counts      []int64
	Bytes       int64
	FileVersion string
}

// writeChecked puts a checksum on the first line: a changed row count would still
// parse, and would then select the wrong rows.
func writeChecked(path string, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, fmt.Appendf(nil, "%x\n%s", sha256.Sum256(body), body), 0o600)
}

func readChecked(path string, into any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	sum, body, _ := bytes.Cut(content, []byte("\n"))
	if string(sum) != fmt.Sprintf("%x", sha256.Sum256(body)) {
		return errors.New("its checksum does not match")
	}
	return json.Unmarshal(body, into)
}

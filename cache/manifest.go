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
	Format      string
	Table       string
	Columns     []Column
	Splits      []Split
	Bytes       int64
	FileVersion string
}

// write puts a checksum on the first line: a changed row count would still
// parse, and would then select the wrong rows.
func (m *manifest) write(path string) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return os.WriteFile(path, fmt.Appendf(nil, "%x\n%s", sha256.Sum256(body), body), 0o600)
}

func (m *manifest) read(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	sum, body, _ := bytes.Cut(content, []byte("\n"))
	if string(sum) != fmt.Sprintf("%x", sha256.Sum256(body)) {
		return errors.New("the manifest is damaged")
	}
	return json.Unmarshal(body, m)
}

package text

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/clusterpb"
)

// FuzzSurvey checks that whatever a survey accepts can be tidied, into as many rows.
func FuzzSurvey(f *testing.F) {
	for _, seed := range []string{
		"Title\n\na;b;c\n1.234,5;31.01.2024 3:04 PM;\"x\ny\"\n(2 €);1 Jan 2024;5\" disk\n",
		"a,b\r1e3,12%\r$1,2024-01-02T03:04:05.678+01:00\r",
		`[{"a": {"b": [1, 2.5, null]}, "d": "31/01/2024"}, {"a": null, "n": 12345678901234567.25}]`,
	} {
		f.Add([]byte(seed))
	}
	file := File{Name: "t.csv", Local: filepath.Join(f.TempDir(), "t")}
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := os.WriteFile(file.Local, content, 0o600); err != nil {
			t.Fatal(err)
		}
		read := func(format clusterpb.Format, survey *Survey, err error) *Reading {
			if err != nil {
				return nil
			}
			_, layouts, err := Unify(format, Options{}, []string{file.Name}, []*Survey{survey})
			if err != nil {
				return nil
			}
			reading, err := ReadingOf(layouts[0])
			if err != nil {
				t.Fatal(err)
			}
			return reading
		}
		survey, err := SurveyCSV(t.Context(), file, Options{})
		if reading := read(clusterpb.Format_CSV, survey, err); reading != nil {
			var rows int64
			err := reading.Tidy(t.Context(), file, func(batch arrow.RecordBatch) error {
				rows += batch.NumRows()
				return nil
			})
			if err != nil || rows != survey.Rows {
				t.Errorf("%d rows became %d: %v", survey.Rows, rows, err)
			}
		}
		survey, err = SurveyJSON(t.Context(), file, Options{})
		if reading := read(clusterpb.Format_JSON, survey, err); reading != nil {
			if err := reading.Rewrite(t.Context(), file, io.Discard); err != nil {
				t.Error(err)
			}
		}
	})
}

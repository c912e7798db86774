package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/kernel"
)

var kernelDefaults kernel.Settings

// batchOf takes rows as JSON arrays.
func batchOf(fields []arrow.Field, rows string) arrow.RecordBatch {
	var objects []string
	for row := range strings.SplitSeq(rows, ";") {
		var pairs []string
		for i, value := range strings.Split(row, "|") {
			pairs = append(pairs, fmt.Sprintf("%q: %s", fields[i].Name, value))
		}
		objects = append(objects, "{"+strings.Join(pairs, ", ")+"}")
	}
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader("["+strings.Join(objects, ", ")+"]"))
	return must(batch, err)
}

func field(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

func (c *client) batch(sql string, parameters arrow.RecordBatch) (int64, error) {
	statement := must(c.NewStatement())
	defer statement.Close()
	if err := errors.Join(statement.SetSqlQuery(sql), statement.Prepare(c.t.Context())); err != nil {
		return 0, err
	}
	check(c.t, statement.Bind(c.t.Context(), parameters))
	return statement.ExecuteUpdate(c.t.Context())
}

func (c *client) ingest(table, mode string, rows array.RecordReader) (int64, error) {
	return adbc.IngestStream(c.t.Context(), c.Connection, rows, table, "adbc.ingest.mode."+mode, adbc.IngestStreamOptions{})
}

func readerOf(batches ...arrow.RecordBatch) array.RecordReader {
	return must(array.NewRecordReader(batches[0].Schema(), batches))
}

func testBatches(t *testing.T, c *client) {
	pair := []arrow.Field{field("0", arrow.PrimitiveTypes.Int64), field("1", arrow.BinaryTypes.String)}
	c.exec("CREATE TABLE batched (k INTEGER, s VARCHAR, n INTEGER DEFAULT 0)")
	for _, step := range []struct {
		sql, rows string
		count     int64
		table     string
	}{
		{"INSERT INTO batched VALUES (?, ?, DEFAULT)", `1|"a";2|"it's";3|null;4|"d"`, 4, "1,a,0;2,it's,0;3,NULL,0;4,d,0"},
		{"UPDATE batched SET s = $2, n = n + 1 WHERE k = $1", `1|"x";2|"y";9|"z"`, 2, "1,x,1;2,y,1;3,NULL,0;4,d,0"},
		// Each row of a batch sees what those before it did.
		{"UPDATE batched SET s = s || $2, n = n + 1 WHERE k = $1", `1|"1";2|"2";4|"3";1|"4";1|"5";2|"6";1|"7"`, 7, "1,x1457,5;2,y26,3;3,NULL,0;4,d3,1"},
		{"UPDATE batched SET k = k + 1, s = $2 WHERE k = $1", `4|"p";5|"q";6|"r"`, 3, "1,x1457,5;2,y26,3;3,NULL,0;7,r,1"},
		{"INSERT INTO batched SELECT max(k) + ?, ?, 0 FROM batched", `1|"u";1|"v";1|"w"`, 3, "1,x1457,5;2,y26,3;3,NULL,0;7,r,1;8,u,0;9,v,0;10,w,0"},
		{"DELETE FROM batched WHERE k = ? OR s = ?", `1|"u";8|"v";10|"r";2|null`, 6, "3,NULL,0"},
	} {
		if count, err := c.batch(step.sql, batchOf(pair, step.rows)); err != nil || count != step.count {
			t.Errorf("%s counted %d, want %d: %v", step.sql, count, step.count, err)
		}
		c.want("FROM batched ORDER BY k", step.table)
	}
	for _, sql := range []string{"INSERT INTO batched (k, n) VALUES (?, ?)", "INSERT INTO batched (k, n) SELECT ?, ?"} {
		_, err := c.batch(sql, batchOf(pair, `1|"1";2|"2";3|"3.5"`))
		wantError(t, err, "cannot hold 3.5")
	}
	c.want("FROM batched", "3,NULL,0")
	must(c.batch("INSERT INTO batched (k) VALUES (? // 2)", batchOf([]arrow.Field{field("0", arrow.PrimitiveTypes.Uint64)}, "5;5;5")))
	c.want("SELECT sum(k) FROM batched", "9")
}

func testIngest(t *testing.T, c *client) {
	fields := []arrow.Field{
		field("K", arrow.PrimitiveTypes.Uint8), field("s", &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}),
		field("ts", arrow.FixedWidthTypes.Timestamp_ns), field("l", arrow.ListOf(arrow.BinaryTypes.StringView)),
	}
	rows := batchOf(fields, `200|"a"|"2020-01-01T00:00:00.000001Z"|["x", null];null|null|null|null`)
	for _, step := range []struct{ mode, failure, count string }{
		{"append", "not found", ""}, {"create", "", "4"}, {"create", "exists already", "4"}, {"append", "", "8"}, {"create_append", "", "12"}, {"replace", "", "4"},
	} {
		if count, err := c.ingest("in gested", step.mode, readerOf(rows, rows)); step.failure != "" {
			wantError(t, err, step.failure)
		} else if err != nil || count != 4 {
			t.Fatalf("%s counted %d: %v", step.mode, count, err)
		}
		if step.count != "" {
			c.want(`SELECT count(*) FROM "in gested"`, step.count)
		}
	}
	c.want(`SELECT DISTINCT k, s, ts::VARCHAR, l::VARCHAR FROM "in gested" ORDER BY k`, "200,a,2020-01-01 00:00:00.000001+00,[x, NULL];NULL,NULL,NULL,NULL")

	invalid := array.NewStringBuilder(memory.DefaultAllocator)
	invalid.Append("\xff")
	text := arrow.NewSchema([]arrow.Field{field("s", arrow.BinaryTypes.String)}, nil)
	broken := array.ReaderFromIter(rows.Schema(), func(yield func(arrow.RecordBatch, error) bool) {
		_ = yield(rows, nil) && yield(nil, errors.New("the client's source failed"))
	})
	rows.Retain()
	for message, bad := range map[string]array.RecordReader{
		"cannot hold":     readerOf(rows, batchOf(fields, `1|"a"|"2020-01-01T00:00:00.000000001Z"|[]`)),
		`no column "x"`:   readerOf(batchOf([]arrow.Field{field("x", arrow.PrimitiveTypes.Int64)}, "1")),
		"not valid Arrow": readerOf(array.NewRecordBatch(text, []arrow.Array{invalid.NewArray()}, 1)),
		"hold the type":   readerOf(batchOf([]arrow.Field{field("k", arrow.FixedWidthTypes.Duration_s)}, `"1s"`)),
		"source failed":   broken,
	} {
		_, err := c.ingest("in gested", "append", bad)
		wantError(t, err, message)
	}
	must(c.ingest("in gested", "append", readerOf(batchOf([]arrow.Field{field("k", arrow.PrimitiveTypes.Float64)}, "7"))))
	c.want(`SELECT count(*), sum(k) FROM "in gested"`, "5,407")
}

package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	adbcflightsql "github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/answer"
)

// row builds one row of parameters from their types and JSON values.
func row(values ...any) arrow.RecordBatch {
	var fields []arrow.Field
	var columns []arrow.Array
	for pair := range slices.Chunk(values, 2) {
		column, _, err := array.FromJSON(memory.DefaultAllocator, pair[0].(arrow.DataType), strings.NewReader("["+pair[1].(string)+"]"))
		fields, columns = append(fields, arrow.Field{Name: "p", Type: pair[0].(arrow.DataType), Nullable: true}), append(columns, must(column, err))
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, 1)
}

func TestParameters(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 6, 100)
	client := startCluster(t, l, 2).client()
	i64, text := arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String

	for _, c := range []struct {
		sql        string
		parameters arrow.RecordBatch
		want       string
	}{
		{"SELECT id FROM t WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?", row(i64, "98", i64, "200", i64, "3"), "98;99;100"},
		{"SELECT $2, $1, $2 || $1", row(text, `"a'); --"`, text, `"b\u0000c"`), "b\x00c,a'); --,b\x00ca'); --"},
		{"SELECT id FROM t WHERE id = ?", row(text, `"7"`), "7"},
		{"SELECT round(1.26, ?), DATE '2024-01-01' + ?", row(i64, "1", i64, "2"), "1.3,2024-01-03"},
		{"SELECT coalesce(?, id) FROM t WHERE id = 5", row(text, "null"), "5"},
		{"SELECT count(*) FROM t WHERE id IN ?", row(arrow.ListOf(i64), "[1, 2, 700]"), "2"},
		{"CALL system.flush(?)", row(text, `"t"`), "roost.main.t"},
	} {
		if got, err := client.tryWith(c.sql, c.parameters); err != nil || textOf(got) != c.want {
			t.Errorf("%s: got %v, %v; want %q", c.sql, got, err, c.want)
		}
	}

	// A value comes back as it went, in its own type.
	for _, value := range []arrow.RecordBatch{
		row(arrow.FixedWidthTypes.Boolean, "true"), row(arrow.PrimitiveTypes.Int8, "-128"), row(i64, "-9223372036854775808"),
		row(arrow.PrimitiveTypes.Uint64, "18446744073709551615"), row(arrow.PrimitiveTypes.Float32, "0.1"),
		row(arrow.PrimitiveTypes.Float64, "1e-320"), row(arrow.PrimitiveTypes.Float64, `"-Inf"`), row(arrow.PrimitiveTypes.Float64, `"NaN"`),
		row(&arrow.Decimal128Type{Precision: 38, Scale: 10}, `"-1234567890123456789012345678.0123456789"`),
		row(&arrow.Decimal128Type{Precision: 4, Scale: 4}, `"0.0012"`), row(arrow.BinaryTypes.Binary, `"AP8n"`),
		row(arrow.FixedWidthTypes.Date32, `"0001-02-03"`), row(arrow.FixedWidthTypes.Time64us, `"23:59:59.999999"`),
		row(&arrow.TimestampType{Unit: arrow.Microsecond}, "-1"), row(&arrow.TimestampType{Unit: arrow.Nanosecond}, "1"),
		row(&arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}, "1700000000000001"),
		row(arrow.FixedWidthTypes.MonthDayNanoInterval, `{"months": 1, "days": -2, "nanoseconds": 3000}`),
		row(arrow.StructOf(arrow.Field{Name: "a b", Type: text, Nullable: true}), `{"a b": "x"}`),
	} {
		want := &answer.Answer{Schema: arrow.NewSchema([]arrow.Field{{Name: "$1", Type: value.Column(0).DataType()}}, nil)}
		want.Add(value)
		got, err := client.tryWith("SELECT ?", value)
		if err == nil {
			err = got.Diff(want, true)
		}
		if err != nil {
			t.Errorf("%v: %v", value.Column(0), err)
		}
	}

	batch := func(rows int, values string) arrow.RecordBatch {
		column, _, err := array.FromJSON(memory.DefaultAllocator, i64, strings.NewReader("["+strings.Repeat(values+",", rows-1)+values+"]"))
		return array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "p", Type: i64, Nullable: true}}, nil), []arrow.Array{must(column, err)}, int64(column.Len()))
	}
	// A query gives its rows for each row of a batch in turn, each time in its own order.
	for _, c := range [][3]string{
		{"SELECT id FROM t WHERE id % 200 = ? ORDER BY text", "7, null, 1, 7", "207;7;407;201;401;1;207;7;407"},
		{"WITH c AS (SELECT count(*) AS n FROM t WHERE id < $1) SELECT $1, n FROM c", "null, 250, 3", "NULL,0;250,250;3,3"},
		{"SELECT round(1.256, ?)::DOUBLE", "1, 2", "1.3;1.26"},
	} {
		if got, err := client.tryWith(c[0], batch(1, c[1])); err != nil || textOf(got) != c[2] {
			t.Errorf("%s: got %v, %v; want %q", c[0], got, err, c[2])
		}
	}
	if got, err := client.tryWith("SELECT id + ? FROM t WHERE id = 1", batch(100, "1")); err != nil || len(got.Rows) != 100 || got.Schema.Field(0).Name != "(id + $1)" {
		t.Errorf("a batch of 100 gave %v, %v", got, err)
	}
	for sql, want := range map[string]string{"SELECT ?": "from 1 to 1000 rows", "CALL system.flush(?)": "one row of parameters"} {
		_, err := client.tryWith(sql, batch(1001, "1"))
		wantError(t, err, want)
	}

	if cache, source := client.reads(func() { must(client.tryWith("FROM t WHERE id = ?", row(i64, "250"))) }); cache+source != 1 {
		t.Errorf("a parameter pruned to %d splits", cache+source)
	}
	_, err := client.tryWith("SELECT ?, ?", row(i64, "1"))
	wantError(t, err, "2 parameters, but 1 values")

	prepared := must(dial(t, client.location).Prepare(t.Context(), "SELECT text FROM t WHERE id = ? AND text <> ?"))
	if result, parameters := prepared.DatasetSchema(), prepared.ParameterSchema(); result.Field(0).Name != "text" ||
		parameters.Field(0).Type.ID() != arrow.INT64 || parameters.Field(1).Type.ID() != arrow.STRING {
		t.Errorf("prepared as %v with %v", result, parameters)
	}
}

func (c *client) setOption(name, value string) {
	c.t.Helper()
	check(c.t, c.Connection.(adbc.PostInitOptions).SetOption(adbcflightsql.OptionSessionOptionPrefix+name, value))
}

func TestSessions(t *testing.T) {
	l := newLake(t)
	l.write("a/t.parquet", "SELECT 'a'")
	l.write("b/t.parquet", "SELECT 'b'")
	untouched := serve(t, l.path("a"), "other="+l.path("b"), "--workers", "2")
	for _, options := range []map[string]string{nil, {adbcflightsql.OptionCookieMiddleware: "true"}} {
		client := connect(t, untouched.location, options)
		client.setOption("schema", "OTHER")
		client.setOption("time_zone", "America/New_York")
		client.want("SELECT *, current_schema, to_timestamp(0)::VARCHAR FROM t", "b,other,1969-12-31 19:00:00-05")
		untouched.want("SELECT *, current_schema, to_timestamp(0)::VARCHAR FROM t", "a,main,1970-01-01 00:00:00+00")

		settable := client.Connection.(adbc.GetSetOptions)
		for name, value := range map[string]string{"schema": "nope", "catalog": "nope", "time_zone": "Mars/'Base", "nope": "x"} {
			wantError(t, settable.SetOption(adbcflightsql.OptionSessionOptionPrefix+name, value), "invalid")
		}
		if schema := must(settable.GetOption(adbc.OptionKeyCurrentDbSchema)); schema != "other" {
			t.Errorf("the schema is %q", schema)
		}
	}
}

func TestCatalogCalls(t *testing.T) {
	l := newLake(t)
	l.write("a_b.parquet", "SELECT 1.5::DECIMAL(9,2) AS price")
	l.write("axb.parquet", "SELECT 1 AS n")
	l.write("broken/_SUCCESS", "SELECT 1")
	client := serve(t, l.dir)
	coordinator := dial(t, client.location)
	list := func(info *flight.FlightInfo, err error) string {
		return textOf(must(fetch(t.Context(), coordinator, must(info, err).Endpoint[0].Ticket)))
	}
	tables := func(pattern string) string {
		return list(coordinator.GetTables(t.Context(), &flightsql.GetTablesOpts{TableNameFilterPattern: &pattern}))
	}
	for _, c := range [][2]string{
		{list(coordinator.GetCatalogs(t.Context())), "roost"},
		{list(coordinator.GetDBSchemas(t.Context(), &flightsql.GetDBSchemasOpts{})), "roost,main"},
		{list(coordinator.GetTableTypes(t.Context())), "MATERIALIZED VIEW;TABLE;VIEW"},
		{list(coordinator.GetPrimaryKeys(t.Context(), flightsql.TableRef{Table: "axb"})), ""},
		{list(coordinator.GetCrossReference(t.Context(), flightsql.TableRef{Table: "axb"}, flightsql.TableRef{Table: "a_b"})), ""},
		{tables("a_%"), "roost,main,a_b,TABLE;roost,main,axb,TABLE"},
		{tables(`a\_b`), "roost,main,a_b,TABLE"},
		{tables("a.b"), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}

	if field := must(client.GetTableSchema(t.Context(), nil, nil, "a_b")).Field(0); field.Name != "price" || field.Metadata.ToMap()[flightsql.TypeNameKey] != "DECIMAL(9,2)" {
		t.Errorf("the column is %v", field)
	}
	objects := textOf(must(answer.Read(must(client.GetObjects(t.Context(), adbc.ObjectDepthAll, nil, nil, nil, nil, nil)))))
	info := textOf(must(answer.Read(must(client.GetInfo(t.Context(), nil)))))
	if !strings.Contains(objects, `"price"`) || !strings.Contains(objects, `"broken"`) || !strings.Contains(info, "Roost") {
		t.Errorf("the objects are %s, and the info is %s", objects, info)
	}
}

func TestTickets(t *testing.T) {
	coordinator, stranger := dial(t, serve(t, t.TempDir()).location), dial(t, serve(t, t.TempDir()).location)
	ticket := must(coordinator.Execute(t.Context(), "SELECT 1")).Endpoint[0].Ticket
	forged := &flight.Ticket{Ticket: slices.Clone(ticket.Ticket)}
	forged.Ticket[50] ^= 1
	for _, bad := range []*flight.Ticket{forged, {}, {Ticket: []byte("SELECT 1")}} {
		_, err := fetch(t.Context(), coordinator, bad)
		wantError(t, err, "ticket is not valid")
	}
	_, err := fetch(t.Context(), stranger, ticket)
	wantError(t, err, "ticket is not valid")
	if got := textOf(must(fetch(t.Context(), coordinator, ticket))); got != "1" {
		t.Errorf("got %q", got)
	}
	_, err = fetch(t.Context(), coordinator, ticket)
	wantError(t, err, "read already")

	// arrow-go's router panics on a DoPut with no descriptor.
	put := must(coordinator.Client.DoPut(t.Context()))
	check(t, put.Send(&flight.FlightData{}))
	if _, err := put.Recv(); err == nil {
		t.Error("an empty DoPut was accepted")
	}
	must(coordinator.Execute(t.Context(), "SELECT 1"))
}

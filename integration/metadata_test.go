package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/kernel"
)

func received[T any](stream interface{ Recv() (T, error) }, err error) (all []T) {
	for message, err := must(stream, err).Recv(); !errors.Is(err, io.EOF); message, err = stream.Recv() {
		all = append(all, must(message, err))
	}
	return all
}

// sqlInfo returns, by key, the name of the value's member of the union.
func sqlInfo(ctx context.Context, c *flightsql.Client, keys ...flightsql.SqlInfo) (members map[string]string, lists map[string][]string) {
	reader := must(c.DoGet(ctx, must(c.GetSqlInfo(ctx, keys)).Endpoint[0].Ticket))
	defer reader.Release()
	members, lists = map[string]string{}, map[string][]string{}
	for reader.Next() {
		values := reader.RecordBatch().Column(1).(*array.DenseUnion)
		for i, key := range reader.RecordBatch().Column(0).(*array.Uint32).Uint32Values() {
			name := pb.SqlInfo(key).String()
			members[name] = values.UnionType().Fields()[values.ChildID(i)].Name
			if list, ok := values.Field(values.ChildID(i)).(*array.List); ok {
				for j, end := list.ValueOffsets(int(values.ValueOffset(i))); j < end; j++ {
					lists[name] = append(lists[name], strings.Clone(list.ListValues().ValueStr(int(j))))
				}
			}
		}
	}
	return members, lists
}

func TestMetadataCommands(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.write("a.b/part.parquet", "SELECT 1.5::DECIMAL(9,2) AS price")
	l.write("broken/_SUCCESS", "SELECT 1")
	client := serve(t, l.dir)
	bare, ctx := dial(t, client.location), t.Context()

	t.Run("SqlInfo has every key", func(t *testing.T) {
		members, lists := sqlInfo(ctx, bare)
		for _, name := range pb.SqlInfo_name {
			if members[name] == "" {
				t.Errorf("%s is missing", name)
			}
		}
		// JDBC checks the types of the keys that it reads. These are among the others, or it wants them otherwise.
		for name, want := range map[string]string{
			"FLIGHT_SQL_SERVER_STATEMENT_TIMEOUT": "int32_bitmask", "FLIGHT_SQL_SERVER_CANCEL": "bool_value", "SQL_DDL_TABLE": "bool_value",
			"SQL_NULL_ORDERING": "int32_bitmask", "SQL_IDENTIFIER_CASE": "int32_bitmask", "SQL_DEFAULT_TRANSACTION_ISOLATION": "int32_bitmask",
		} {
			if members[name] != want {
				t.Errorf("%s is a %s", name, members[name])
			}
		}
		for _, kind := range []string{"NUMERIC", "STRING", "SYSTEM", "DATETIME"} {
			for _, function := range lists["SQL_"+kind+"_FUNCTIONS"] {
				// Only a function that is there and allowed gets as far as its arguments.
				_, err := client.try(fmt.Sprintf(`SELECT "%s"([1], [2], [3], [4], [5])`, function))
				if err != nil && !strings.Contains(err.Error(), "Binder Error") && !strings.Contains(err.Error(), "Parser Error") {
					t.Errorf("%s: %v", function, err)
				}
			}
		}
		const unknown = 9999
		if some, _ := sqlInfo(ctx, bare, unknown, flightsql.SqlInfoKeywords); len(some) != 1 {
			t.Errorf("asking for one known key gave %v", some)
		}
		if none, _ := sqlInfo(ctx, bare, unknown); len(none) != 0 {
			t.Errorf("asking for an unknown key gave %v", none)
		}
	})

	t.Run("type info names types that SQL has", func(t *testing.T) {
		all := must(fetch(ctx, bare, must(bare.GetXdbcTypeInfo(ctx, nil)).Endpoint[0].Ticket))
		if !all.Schema.Equal(schema_ref.XdbcTypeInfo) || len(all.Rows) < 30 || !slices.IsSortedFunc(all.Rows, func(a, b []string) int { return int(number(a[1]) - number(b[1])) }) {
			t.Errorf("got %v", all)
		}
		for _, row := range all.Rows {
			client.want("SELECT split_part(typeof(NULL::"+row[0]+"), '(', 1)", row[0])
		}
		for code, want := range map[pb.XdbcDataType]string{
			pb.XdbcDataType_XDBC_DECIMAL: `DECIMAL,3,38,NULL,NULL,["precision","scale"],1,false,2,false,false,false,NULL,0,38,3,NULL,10,NULL;HUGEINT`,
			pb.XdbcDataType_XDBC_DATE:    "DATE,91,10,DATE ',',NULL,1,false,2,NULL,false,NULL,NULL,0,0,9,1,NULL,NULL",
			pb.XdbcDataType_XDBC_WCHAR:   "",
		} {
			got := textOf(must(fetch(ctx, bare, must(bare.GetXdbcTypeInfo(ctx, new(int32(code)))).Endpoint[0].Ticket)))
			if !strings.HasPrefix(got, want) || want == "" && got != "" {
				t.Errorf("%v gave %s", code, got)
			}
		}
	})

	t.Run("flights are tables", func(t *testing.T) {
		flights := slices.DeleteFunc(received(bare.Client.ListFlights(ctx, &flight.Criteria{})), func(f *flight.FlightInfo) bool {
			return f.FlightDescriptor.Path[1] != "main"
		})
		if len(flights) != 2 || !slices.Equal(flights[1].FlightDescriptor.Path, []string{"roost", "main", "broken"}) {
			t.Fatalf("got %v", flights)
		}
		if got := textOf(must(fetch(ctx, bare, must(bare.Client.GetFlightInfo(ctx, flights[0].FlightDescriptor)).Endpoint[0].Ticket))); got != "1.50" {
			t.Errorf("the first has the rows %q", got)
		}
		for want, path := range map[string][]string{"not found": {`x" UNION FROM "a.b`}, "path of a table": nil} {
			_, err := bare.Client.GetFlightInfo(ctx, &flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: path})
			wantError(t, err, want)
		}
	})

	t.Run("each action that is listed is served", func(t *testing.T) {
		actions := received(bare.Client.ListActions(ctx, &flight.Empty{}))
		if !slices.ContainsFunc(actions, func(a *flight.ActionType) bool { return a.Type == flight.CloseSessionActionType }) {
			t.Errorf("got %v", actions)
		}
		for _, action := range actions {
			_, err := must(bare.Client.DoAction(ctx, &flight.Action{Type: action.Type})).Recv()
			if text := fmt.Sprint(err); strings.Contains(text, "Unimplemented") || strings.Contains(text, "Internal") || strings.Contains(text, "defined request") {
				t.Errorf("%s: %v", action.Type, err)
			}
		}
	})

	t.Run("a schema is given without running anything", func(t *testing.T) {
		typeIn := func(result *flight.SchemaResult, err error) arrow.DataType {
			return must(flight.DeserializeSchema(must(result, err).Schema, memory.DefaultAllocator)).Field(0).Type
		}
		prepared := must(bare.Prepare(ctx, "SELECT ?"))
		prepared.SetParameters(row(arrow.PrimitiveTypes.Float64, "0.5"))
		must(prepared.Execute(ctx))
		if planned, bound := typeIn(bare.GetExecuteSchema(ctx, endless)), typeIn(prepared.GetSchema(ctx)); planned.ID() != arrow.INT64 || bound.ID() != arrow.FLOAT64 {
			t.Errorf("the types are %v and %v", planned, bound)
		}
		must(bare.GetExecuteSchema(ctx, "CREATE TABLE never (n INTEGER)"))
		client.refuses("FROM never", "not found")
		// The prepared query may not have ended yet. The endless one would run until it expired.
		began := time.Now()
		if eventually(t, "no task runs", func() bool { return client.total("running_tasks") == 0 }); time.Since(began) > 15*time.Second {
			t.Error("asking for a schema ran the query")
		}
	})
}

// A new kernel may bring new types, and the drivers' checks must then have them.
func TestTheDriversCheckEveryType(t *testing.T) {
	k, settings := newLake(t).kernel, kernel.Settings{Context: &clusterpb.Context{}}
	var checked []string
	for line := range strings.Lines(string(must(os.ReadFile("testdata/types.txt")))) {
		if sql, _, _ := strings.Cut(line, " | "); !strings.HasPrefix(line, "#") {
			name := must(k.Rows(t.Context(), settings, "SELECT typeof("+sql+")"))[0][0]
			if strings.HasSuffix(name, "[]") {
				name = "LIST"
			} else if strings.HasSuffix(name, "]") {
				name = "ARRAY"
			}
			name, _, _ = strings.Cut(strings.Trim(name, `"`), "(")
			checked = append(checked, name)
		}
	}
	for _, row := range must(k.Rows(t.Context(), settings, "SELECT DISTINCT logical_type FROM duckdb_types()")) {
		if !slices.Contains(checked, row[0]) {
			t.Errorf("testdata/types.txt has no %s", row[0])
		}
	}
}

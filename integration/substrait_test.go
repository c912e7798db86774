package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/substrait-io/substrait-go/v8/expr"
	"github.com/substrait-io/substrait-go/v8/extensions"
	"github.com/substrait-io/substrait-go/v8/plan"
	"github.com/substrait-io/substrait-go/v8/types"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/sqltext"
)

// totalsAbove builds SELECT file, sum(id) AS total FROM table WHERE id > least GROUP BY file ORDER BY file.
func totalsAbove(table string, least expr.Expression) proto.Message {
	const urn = extensions.SubstraitDefaultURNPrefix + "functions_"
	b := plan.NewBuilderDefault()
	scan := b.NamedScan([]string{table}, types.NamedStruct{Names: []string{"ID", "FILE"}, Struct: types.StructType{
		Nullability: types.NullabilityRequired,
		Types:       []types.Type{&types.Int64Type{Nullability: types.NullabilityNullable}, &types.Int32Type{Nullability: types.NullabilityNullable}},
	}})
	id := must(b.RootFieldRef(scan, 0))
	filtered := must(b.Filter(scan, must(b.ScalarFn(urn+"comparison", "gt", nil, id, least))))
	grouping := b.GetRelBuilder().AggregateRel(filtered, []plan.AggRelMeasure{b.Measure(must(b.AggregateFn(urn+"arithmetic", "sum", nil, id)), nil)})
	grouping.AddGroupingSet([]uint32{grouping.AddExpression(must(b.RootFieldRef(filtered, 1)))})
	grouped := must(grouping.Build())
	return must(must(b.Plan(must(b.Sort(grouped, must(b.SortFields(grouped, 0))...)), []string{"file", "total"})).ToProto())
}

func TestSubstrait(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 3, 10)
	cluster := startCluster(t, l, 3, "ROOST_DIVIDE_SIZE=0", "ROOST_BROADCAST_SIZE=1")
	c, raw := cluster.client(), dial(t, cluster.coordinator.Location)
	message := totalsAbove("T", expr.NewPrimitiveLiteral(int64(17), true))
	encoded, text := must(proto.Marshal(message)), protojson.Format(message)
	const want = "1,37;2,245"
	wantRows := func(a *answer.Answer, err error) {
		t.Helper()
		if check(t, err); textOf(a) != want || a.Schema.Field(1).Name != "total" {
			t.Errorf("got %s of %v, want %s", textOf(a), a.Schema, want)
		}
	}

	t.Run("in each form", func(*testing.T) {
		wantRows(c.tryPlan(encoded, nil))
		wantRows(c.tryPlan([]byte(text), nil))
		wantRows(c.try("substrait " + sqltext.String(text) + ";"))
		c.refuses("SUBSTRAIT '{}' || ''", "one string must follow")
	})
	t.Run("with a parameter", func(t *testing.T) {
		parameter := &expr.DynamicParameter{OutputType: &types.Int64Type{Nullability: types.NullabilityNullable}, ParameterReference: 5}
		open := must(proto.Marshal(totalsAbove("t", parameter)))
		row, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "0", Type: arrow.PrimitiveTypes.Int32}}, nil), strings.NewReader(`[{"0": 17}]`))
		check(t, err)
		wantRows(c.tryPlan(open, row))
		_, err = c.tryPlan(open, nil)
		wantError(t, err, "1 parameters, but 0 values")
		prepared := must(raw.PrepareSubstrait(t.Context(), flightsql.SubstraitPlan{Plan: open}))
		if got := prepared.ParameterSchema().Field(0).Type; got.ID() != arrow.INT64 || prepared.DatasetSchema().NumFields() != 2 {
			t.Errorf("the parameter is %v, and the result %v", got, prepared.DatasetSchema())
		}
	})
	t.Run("schema only", func(t *testing.T) {
		result := must(raw.GetExecuteSubstraitSchema(t.Context(), flightsql.SubstraitPlan{Plan: encoded}))
		if got := must(flight.DeserializeSchema(result.Schema, memory.DefaultAllocator)); !got.Equal(must(c.tryPlan(encoded, nil)).Schema) {
			t.Errorf("got %v", got)
		}
	})
	t.Run("advertised", func(t *testing.T) {
		info := textOf(must(answer.Read(must(c.GetInfo(t.Context(), []adbc.InfoCode{adbc.InfoVendorSubstrait, adbc.InfoVendorSubstraitMinVersion})))))
		if !strings.Contains(info, "true") || !strings.Contains(info, "0.51.0") {
			t.Errorf("got %s", info)
		}
	})
	t.Run("a path is no table", func(t *testing.T) {
		_, err := c.tryPlan(must(proto.Marshal(totalsAbove(l.path("t/part-000.parquet"), expr.NewPrimitiveLiteral(int64(0), true)))), nil)
		wantError(t, err, "not found in roost.main", "InvalidArgument")
	})
	t.Run("from the shell", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "plan")
		check(t, os.WriteFile(file, encoded, 0o600))
		for flag, part := range map[string]string{"--explain=false": "245", "--explain": "divided by split", "--analyze": "Planned in"} {
			if out, err := roost(t, nil, "sql", "--server", cluster.coordinator.Location, "--substrait", file, flag); err != nil || !strings.Contains(out, part) {
				t.Errorf("%s: %v\n%s", flag, err, out)
			}
		}
	})
	t.Run("after the table has changed", func(t *testing.T) {
		l.write("t/part-000.parquet", "SELECT 'new' AS first, 0 AS file, 100::BIGINT AS id")
		if got := textOf(must(c.tryPlan(encoded, nil))); got != "0,100;"+want {
			t.Errorf("got %s", got)
		}
	})
}

// Package answer compares results, for the tests and the benchmark. Two answers
// are the same if their names, types and rows are, up to floating-point rounding.
package answer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/roost-sql/roost/internal/kernel"
)

// Null is how a NULL appears among an Answer's rows.
const Null = "\x00NULL"

// An Answer is a whole result, as text. The zero value is ready for Begin.
type Answer struct {
	Schema *arrow.Schema
	Rows   [][]string
}

// Read collects all of a reader's rows.
func Read(reader array.RecordReader) (*Answer, error) {
	a := &Answer{Schema: reader.Schema()}
	for reader.Next() {
		a.Add(reader.RecordBatch())
	}
	return a, reader.Err()
}

// OfKernel runs a query on one kernel, and gives the result the types that clients get.
func OfKernel(ctx context.Context, k *kernel.Kernel, settings kernel.Settings, sql string) (*Answer, error) {
	output, err := k.Describe(ctx, settings, sql)
	if err != nil {
		return nil, err
	}
	stream, err := k.Query(ctx, settings, output.Before+sql+output.After)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	a := &Answer{Schema: output.Schema}
	for {
		batch, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return a, nil
		} else if err != nil {
			return nil, err
		}
		a.Add(batch)
		batch.Release()
	}
}

// Begin implements clients.Sink.
func (a *Answer) Begin(schema *arrow.Schema) error {
	a.Schema = schema
	return nil
}

// Write implements clients.Sink.
func (a *Answer) Write(batch arrow.RecordBatch) error {
	a.Add(batch)
	return nil
}

// Add appends the rows of a batch.
func (a *Answer) Add(batch arrow.RecordBatch) {
	for i := range int(batch.NumRows()) {
		row := make([]string, batch.NumCols())
		for j, column := range batch.Columns() {
			switch decimals, isDecimal := column.(*array.Decimal128); {
			case column.DataType().ID() == arrow.NULL || column.IsNull(i):
				row[j] = Null
			case isDecimal:
				row[j] = decimals.Value(i).ToString(column.DataType().(*arrow.Decimal128Type).Scale)
			default:
				row[j] = strings.Clone(column.ValueStr(i))
			}
		}
		a.Rows = append(a.Rows, row)
	}
}

// Diff returns the first difference from want, or nil. Row order counts only if ordered.
func (a *Answer) Diff(want *Answer, ordered bool) error {
	if !slices.EqualFunc(a.Schema.Fields(), want.Schema.Fields(), func(x, y arrow.Field) bool {
		return x.Name == y.Name && arrow.TypeEqual(x.Type, y.Type)
	}) {
		return fmt.Errorf("got %v, want %v", a.Schema, want.Schema)
	}
	if len(a.Rows) != len(want.Rows) {
		return fmt.Errorf("got %d rows, want %d", len(a.Rows), len(want.Rows))
	}
	isFloat := make([]bool, a.Schema.NumFields())
	for j, field := range a.Schema.Fields() {
		isFloat[j] = arrow.IsFloating(field.Type.ID())
	}
	return a.diffRows(want, ordered, isFloat, make([]float64, len(isFloat)))
}

// DiffValues is Diff for two queries that mean the same but have their own names
// and types. Numbers must agree to the last place of the coarser decimal.
func (a *Answer) DiffValues(want *Answer, ordered bool) error {
	if a.Schema.NumFields() != want.Schema.NumFields() || len(a.Rows) != len(want.Rows) {
		return fmt.Errorf("got %d rows of %v, want %d of %v", len(a.Rows), a.Schema, len(want.Rows), want.Schema)
	}
	inexact, slack := make([]bool, a.Schema.NumFields()), make([]float64, a.Schema.NumFields())
	for j := range inexact {
		x, y := a.Schema.Field(j).Type, want.Schema.Field(j).Type
		inexact[j] = arrow.IsFloating(x.ID()) || arrow.IsFloating(y.ID()) || lastPlace(x) != lastPlace(y)
		slack[j] = max(lastPlace(x), lastPlace(y)) / 2
	}
	return a.diffRows(want, ordered, inexact, slack)
}

func lastPlace(t arrow.DataType) float64 {
	if decimal, ok := t.(arrow.DecimalType); ok && decimal.GetScale() > 0 {
		return math.Pow10(-int(decimal.GetScale()))
	}
	return 0
}

func (a *Answer) diffRows(want *Answer, ordered bool, isFloat []bool, slack []float64) error {
	got, wanted := a.Rows, want.Rows
	if !ordered {
		got, wanted = sorted(got, isFloat), sorted(wanted, isFloat)
	}
	for i := range got {
		for j, value := range got[i] {
			x, y := number(value), number(wanted[i][j])
			if agree := value == wanted[i][j] || isFloat[j] && (near(x, y) || math.Abs(x-y) <= slack[j]); !agree {
				return fmt.Errorf("row %d: got %q, want %q", i, got[i], wanted[i])
			}
		}
	}
	return nil
}

// sorted orders by the exact columns first, so that rounding cannot pair the wrong rows.
func sorted(rows [][]string, isFloat []bool) [][]string {
	return slices.SortedFunc(slices.Values(rows), func(x, y []string) int {
		byFloats := 0
		for j := range x {
			switch {
			case x[j] == y[j]:
			case !isFloat[j]:
				return strings.Compare(x[j], y[j])
			case byFloats == 0 && !near(number(x[j]), number(y[j])):
				byFloats = cmp.Or(cmp.Compare(number(x[j]), number(y[j])), strings.Compare(x[j], y[j]))
			}
		}
		return byFloats
	})
}

func number(text string) float64 {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.NaN()
	}
	return v
}

func near(x, y float64) bool {
	const tolerance = 1e-9
	return math.Abs(x-y) <= tolerance*min(math.Abs(x), math.Abs(y))
}

// Example is Roost with one more connector, whose table main.days has a row for each day of some years:
//
//	catalogs: {calendar: {type: calendar, from: 2020, to: 2030}}
package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/roost-sql/roost/command"
	"github.com/roost-sql/roost/federation"
)

func main() { command.Main(federation.Connector{Type: "calendar", Open: open}) }

type calendar struct {
	From int `yaml:"from"`
	To   int `yaml:"to"`
}

func open(decode func(any) error) (federation.Catalog, error) {
	var c calendar
	err := decode(&c)
	if err == nil && (c.From < 1 || c.To < c.From || c.To > 9999) {
		err = errors.New("from and to must be years, in order")
	}
	return c, err
}

func (calendar) Schemas(context.Context) ([]string, error) { return []string{"main"}, nil }

func (calendar) Tables(context.Context, string) ([]string, error) { return []string{"days"}, nil }

func (c calendar) Describe(_ context.Context, schema, name string) (*federation.Table, error) {
	if schema != "main" || name != "days" {
		return nil, federation.ErrNotFound
	}
	columns := []federation.Column{{Name: "day", Type: "DATE"}, {Name: "weekday", Type: "VARCHAR", Distinct: 7}}
	return &federation.Table{Schema: schema, Name: name, Columns: columns, Rows: int64(365 * (c.To - c.From + 1))}, nil
}

// Splits has one for each year.
func (c calendar) Splits(context.Context, *federation.Table) (years []string, _ error) {
	for year := c.From; year <= c.To; year++ {
		years = append(years, strconv.Itoa(year))
	}
	return years, nil
}

// Push leaves every condition to Roost.
func (calendar) Push(_ *federation.Table, filter []federation.Condition) (pushed, left []federation.Condition) {
	return nil, filter
}

func (calendar) Read(_ context.Context, scan *federation.Scan, split string, emit func(arrow.RecordBatch) error) error {
	// Both columns go as text, which Roost casts.
	types, layouts := make([]arrow.DataType, len(scan.Columns)), []string{time.DateOnly, "Monday"}
	for i := range types {
		types[i] = arrow.BinaryTypes.String
	}
	rows := federation.NewRows(types, emit)
	defer rows.Release()
	year, err := strconv.Atoi(split)
	for day := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC); err == nil && day.Year() == year; day = day.AddDate(0, 0, 1) {
		for i, column := range scan.Columns {
			rows.Field(i).(*array.StringBuilder).Append(day.Format(layouts[column]))
		}
		err = rows.EndRow(len(types) * len(time.DateOnly))
	}
	if err != nil {
		return err
	}
	return rows.Flush()
}

func (calendar) Close() {}

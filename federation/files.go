package federation

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
)

// Files says where a table's rows are. Roost lists and reads them itself, with all its
// caches and its pruning, and calls neither Splits, Push nor Read for that table.
type Files struct {
	// Location, if set, holds most of the folders. In a bucket one listing then serves them all.
	Location string
	// Keys is how many of the table's last columns have their values from the folders.
	Keys    int
	Folders []Folder
}

// A Folder has its rows in all the files below it, but for names that begin with _ or a dot. It may be missing.
type Folder struct {
	// Location is in a bucket, or in a local folder that the connector's Locations has.
	Location string
	// Values has one for each key, written as in a Condition, or nil for NULL.
	Values []*string
	// Text is nil for Parquet, whose columns go by their names, in any case.
	Text *Text
}

// Text is how the lines of a file are rows, as Hive reads them. The file's ending says how it is compressed.
type Text struct {
	// Columns are the table's that the fields stand for, in order. Their types are spelled as DESCRIBE
	// does, but that VARCHAR(n) cuts a value, and CHAR(n) also drops the spaces at its end.
	Columns []Column
	// Separators has the one between fields, and then one for each level of nesting. A map takes two levels.
	Separators []byte
	// Escape, unless it is 0, makes the next byte a part of the value.
	Escape byte
	// Quote, unless it is 0, makes it CSV in the manner of OpenCSV. That has no nested values and no Null.
	Quote byte
	Null  string
	// LastTakesRest gives the last column what would be further fields.
	LastTakesRest bool
	// HeaderLines and FooterLines are left out of each file.
	HeaderLines, FooterLines int
	// Encoding is a name from the WHATWG standard. The default is UTF-8.
	Encoding string
}

// OnlyFiles completes a Catalog all of whose tables have Files.
type OnlyFiles struct{}

var errOnlyFiles = errors.New("its connector described a table without its files")

// Splits implements Catalog.
func (OnlyFiles) Splits(context.Context, *Table) ([]string, error) { return nil, errOnlyFiles }

// Push implements Catalog.
func (OnlyFiles) Push(_ *Table, filter []Condition) (pushed, left []Condition) { return nil, filter }

// Read implements Catalog.
func (OnlyFiles) Read(context.Context, *Scan, string, func(arrow.RecordBatch) error) error {
	return errOnlyFiles
}

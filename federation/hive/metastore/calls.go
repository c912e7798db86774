package metastore

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
)

// A Table has only the fields in use, as do the types that it is made of. Their ids are those of hive_metastore.thrift.
type Table struct {
	Name       string            `thrift:"1"`
	Database   string            `thrift:"2"`
	Storage    Storage           `thrift:"7"`
	Keys       []Column          `thrift:"8"`
	Parameters map[string]string `thrift:"9"`
	Type       string            `thrift:"12"`
}

// A Partition has a value for each of its table's Keys.
type Partition struct {
	Values   []string `thrift:"1"`
	Database string   `thrift:"2"`
	Table    string   `thrift:"3"`
	Storage  Storage  `thrift:"6"`
}

// Storage says where files are, and which Java classes read them.
type Storage struct {
	Columns     []Column `thrift:"1"`
	Location    string   `thrift:"2"`
	InputFormat string   `thrift:"3"`
	SerDe       SerDe    `thrift:"7"`
}

// A SerDe makes rows of a file's records.
type SerDe struct {
	Class      string            `thrift:"2"`
	Parameters map[string]string `thrift:"3"`
}

// A Column has a type in Hive's words.
type Column struct {
	Name string `thrift:"1"`
	Type string `thrift:"2"`
}

// The classes of the formats that Roost reads.
const (
	ParquetInput = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"
	ParquetSerDe = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"
	TextInput    = "org.apache.hadoop.mapred.TextInputFormat"
	SimpleSerDe  = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
	CSVSerDe     = "org.apache.hadoop.hive.serde2.OpenCSVSerde"
)

// NullValue is a partition's value for NULL.
const NullValue = "__HIVE_DEFAULT_PARTITION__"

// Databases returns their names.
func (c *Client) Databases(ctx context.Context) ([]string, error) {
	return Call[[]string](ctx, c, "get_all_databases", struct{}{})
}

// Tables returns their names, and those of views.
func (c *Client) Tables(ctx context.Context, database string) ([]string, error) {
	return Call[[]string](ctx, c, "get_all_tables", struct {
		Database string `thrift:"1"`
	}{database})
}

// Table returns nil if there is none of that name, in any case.
func (c *Client) Table(ctx context.Context, database, name string) (*Table, error) {
	var arguments struct {
		Request struct {
			Database     string `thrift:"1"`
			Name         string `thrift:"2"`
			Capabilities struct {
				Values []int32 `thrift:"1"`
			} `thrift:"3"`
		} `thrift:"1"`
	}
	const insertOnlyTables = 2 // without it those cannot even be looked at
	arguments.Request.Database, arguments.Request.Name, arguments.Request.Capabilities.Values = database, name, []int32{insertOnlyTables}
	r, err := call[struct {
		Table Table `thrift:"1"`
	}](ctx, c, "get_table_req", arguments)
	if noSuchObject := r.Second; noSuchObject != nil {
		return nil, nil
	}
	return &r.Result.Table, err
}

// The batch is as large as Hive's own client makes it.
const batchPartitions, parallelBatches = 300, 4

// ErrUnsteady is for partitions that were dropped or renamed between their listing and their fetching.
var ErrUnsteady = errors.New("its partitions changed while they were fetched")

// Partitions returns all of a table's.
func (c *Client) Partitions(ctx context.Context, table *Table) ([]Partition, error) {
	names, err := Call[[]string](ctx, c, "get_partition_names", struct {
		Database string `thrift:"1"`
		Table    string `thrift:"2"`
		Most     int16  `thrift:"3"`
	}{table.Database, table.Name, -1})
	if err != nil {
		return nil, err
	}
	batches := slices.Collect(slices.Chunk(names, batchPartitions))
	fetched := make([][]Partition, len(batches))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBatches)
	for i, batch := range batches {
		group.Go(func() (err error) {
			fetched[i], err = Call[[]Partition](ctx, c, "get_partitions_by_names", struct {
				Database string   `thrift:"1"`
				Table    string   `thrift:"2"`
				Names    []string `thrift:"3"`
			}{table.Database, table.Name, batch})
			if err == nil && len(fetched[i]) != len(batch) {
				return ErrUnsteady
			}
			return err
		})
	}
	err = group.Wait()
	return slices.Concat(fetched...), err
}

package hive

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/federation/hive/metastore"
)

func isTrue(value string) bool { return strings.EqualFold(value, "true") }

// checkKind refuses a table whose rows are not simply those of the files in its folders.
func checkKind(table *metastore.Table) error {
	p := table.Parameters
	provider := strings.ToLower(p["spark.sql.sources.provider"])
	switch owner := strings.ToLower(p["table_type"] + p["storage_handler"] + provider + table.Storage.InputFormat); {
	case strings.HasSuffix(table.Type, "_VIEW"):
		return errors.New("it is a view, and Hive's views are not supported")
	case strings.Contains(owner, "iceberg"):
		return errors.New("it is an Iceberg table, which a Hive catalog does not read; use a catalog of type iceberg")
	case strings.Contains(owner, "delta"):
		return errors.New("it is a Delta table, which is not supported")
	case strings.Contains(owner, "hudi"), strings.Contains(owner, "hoodie"):
		return errors.New("it is a Hudi table, which is not supported")
	case p["storage_handler"] != "":
		return fmt.Errorf("its storage handler %s is not supported", p["storage_handler"])
	case isTrue(p["transactional"]):
		return errors.New("it is a transactional (ACID) table, which is not supported")
	case provider != "" && provider != "hive" && (provider != "parquet" || table.Storage.InputFormat != metastore.ParquetInput):
		return fmt.Errorf("it is a %s table that only Spark can read", provider)
	case provider == "parquet" && len(table.Keys) > 0 && p["spark.sql.partitionProvider"] != "catalog", isTrue(p["projection.enabled"]):
		return errors.New("the metastore does not keep its partitions")
	}
	_, err := textOf(table, table.Storage, nil)
	return err
}

// folderOf takes the table's columns without its keys.
func folderOf(table *metastore.Table, partition metastore.Partition, columns []federation.Column) (folder federation.Folder, err error) {
	folder.Location = partition.Storage.Location
	for _, value := range partition.Values {
		if value == metastore.NullValue {
			folder.Values = append(folder.Values, nil)
		} else {
			folder.Values = append(folder.Values, &value)
		}
	}
	// A partition lacks the columns that were added after it, unless with CASCADE.
	if own := len(partition.Storage.Columns); own > 0 && own < len(columns) {
		columns = columns[:own]
	}
	folder.Text, err = textOf(table, partition.Storage, columns)
	return folder, err
}

// unpad trims the values of keys that are a char, which Hive pads and compares without the padding.
func unpad(values []*string, keys []federation.Column) {
	for k, value := range values[:min(len(values), len(keys))] {
		if value != nil && strings.HasPrefix(keys[k].Type, "CHAR(") {
			values[k] = new(strings.TrimRight(*value, " "))
		}
	}
}

// unsupportedProperties each change how files are read.
var unsupportedProperties = []string{
	"parquet.column.index.access", "timestamp.formats", "textinputformat.record.delimiter", "hive.lazysimple.extended_boolean_literal",
}

// nestingSeparators are the defaults, by level. They leave out what may be white space or an escape.
const nestingSeparators = "\x01\x02\x03\x04\x05\x06\x07\x08\x0b\x0e\x0f\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1c\x1d\x1e\x1f"

// textOf returns nil for Parquet.
func textOf(table *metastore.Table, storage metastore.Storage, columns []federation.Column) (*federation.Text, error) {
	p := properties{values: map[string]string{}}
	// As in Hive, each outranks those before it.
	maps.Copy(p.values, table.Storage.SerDe.Parameters)
	maps.Copy(p.values, storage.SerDe.Parameters)
	maps.Copy(p.values, table.Parameters)
	for _, name := range unsupportedProperties {
		if value := p.values[name]; value != "" && !strings.EqualFold(value, "false") {
			return nil, fmt.Errorf("its property %s is not supported", name)
		}
	}
	text := &federation.Text{Columns: columns, HeaderLines: p.count("skip.header.line.count"), FooterLines: p.count("skip.footer.line.count")}
	switch [2]string{storage.InputFormat, storage.SerDe.Class} {
	case [2]string{metastore.ParquetInput, metastore.ParquetSerDe}:
		return nil, nil
	case [2]string{metastore.TextInput, metastore.SimpleSerDe}:
		p.simple(text)
	case [2]string{metastore.TextInput, metastore.CSVSerDe}:
		text.Separators, text.Quote, text.Escape = []byte{p.character("separatorChar", ',')}, p.character("quoteChar", '"'), p.character("escapeChar", '"')
		if text.Escape == '"' { // Hive takes that to mean its library's default
			text.Escape = '\\'
		}
	default:
		return nil, fmt.Errorf("it is stored by %s and %s; only Parquet, and text with LazySimpleSerDe or OpenCSVSerde, are supported",
			cmp.Or(storage.InputFormat, "no input format"), cmp.Or(storage.SerDe.Class, "no SerDe"))
	}
	return text, p.err
}

// properties keeps the first error in any that is read.
type properties struct {
	values map[string]string
	err    error
}

func (p *properties) simple(text *federation.Text) {
	s := []byte(nestingSeparators)
	s[0] = p.code("field.delim", p.code("serialization.format", s[0]))
	s[1] = p.code("collection.delim", p.code("colelction.delim", s[1])) // as Hive wrote it until version 3
	s[2] = p.code("mapkey.delim", s[2])
	text.Separators, text.Null = s, `\N`
	if null, set := p.values["serialization.null.format"]; set {
		text.Null = null
	}
	if _, set := p.values["escape.delim"]; set {
		text.Escape = p.code("escape.delim", '\\')
	}
	if p.code("line.delim", '\n') != '\n' {
		p.refuse("line.delim", "a line feed")
	}
	text.LastTakesRest, text.Encoding = isTrue(p.values["serialization.last.column.takes.rest"]), p.values["serialization.encoding"]
}

func (p *properties) refuse(name, wanted string) {
	p.err = cmp.Or(p.err, fmt.Errorf("its property %s is %q, and must be %s", name, p.values[name], wanted))
}

// code is a byte that is given by its number, or as itself.
func (p *properties) code(name string, otherwise byte) byte {
	if n, err := strconv.ParseInt(p.values[name], 10, 8); err == nil {
		return byte(n)
	}
	return p.character(name, otherwise)
}

// character takes only the first, as Hive does.
func (p *properties) character(name string, otherwise byte) byte {
	value := p.values[name]
	if value == "" {
		return otherwise
	} else if value[0] >= utf8.RuneSelf {
		p.refuse(name, "an ASCII character")
	}
	return value[0]
}

func (p *properties) count(name string) int {
	n, err := strconv.ParseUint(cmp.Or(p.values[name], "0"), 10, 31)
	if err != nil {
		p.refuse(name, "a number of lines")
	}
	return int(n)
}

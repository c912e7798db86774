package delimited

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/format/parquet"
)

// A column is one of a row, or a part of a nested one.
type column struct {
	arrow.Field
	parse parse
}

// parse appends the value that a field stands for, unless it stands for none.
type parse func(b array.Builder, field []byte) (ok bool)

func (p *parser) append(c *column, b array.Builder, field []byte) {
	if string(field) == p.Null || !c.parse(b, field) {
		b.AppendNull()
	}
}

func (p *parser) appendMembers(columns []*column, builder func(int) array.Builder, fields [][]byte) {
	for j, c := range columns {
		if j < len(fields) {
			p.append(c, builder(j), fields[j])
		} else {
			builder(j).AppendNull()
		}
	}
}

// columnOf takes the level whose separator is between the parts of f.
func (p *parser) columnOf(f parquet.Field, level int) (*column, error) {
	c := &column{Field: arrow.Field{Name: f.Name, Nullable: true}}
	if f.Children == nil {
		if c.Type, c.parse = p.scalar(f.Type); c.Type == nil {
			return nil, fmt.Errorf("a %s cannot be read from text", f.Type)
		}
		return c, nil
	}
	inner := level + 1
	if f.Type == parquet.Map {
		inner++
	}
	if inner > len(p.Separators) || p.Quote != 0 {
		return nil, errors.New("it is nested more deeply than its format has separators for")
	}
	var children []*column
	var fields []arrow.Field
	for _, declared := range f.Children {
		child, err := p.columnOf(declared, inner)
		if err != nil {
			return nil, err
		}
		children, fields = append(children, child), append(fields, child.Field)
	}
	switch f.Type {
	case parquet.List:
		c.Type, c.parse = arrow.ListOfField(fields[0]), p.list(children[0], level)
	case parquet.Map:
		c.Type, c.parse = arrow.MapOf(fields[0].Type, fields[1].Type), p.entries(children[0], children[1], level)
	default:
		c.Type, c.parse = arrow.StructOf(fields...), func(b array.Builder, field []byte) bool {
			b.(*array.StructBuilder).Append(true)
			p.appendMembers(children, b.(*array.StructBuilder).FieldBuilder, p.members(nil, field, level, len(children)))
			return true
		}
	}
	return c, nil
}

func (p *parser) list(element *column, level int) parse {
	return func(b array.Builder, rest []byte) bool {
		list := b.(*array.ListBuilder)
		list.Append(true)
		for more := len(rest) > 0; more; {
			var field []byte
			field, rest, more = p.cut(rest, level)
			p.append(element, list.ValueBuilder(), field)
		}
		return true
	}
}

// entries drops those whose key is NULL, or has been seen.
func (p *parser) entries(key, value *column, level int) parse {
	// Keys are compared as values, since 1 and 01 are the same.
	scratch := array.NewBuilder(memory.DefaultAllocator, key.Type)
	return func(b array.Builder, rest []byte) bool {
		var keys, values [][]byte
		for more := len(rest) > 0; more; {
			var entry []byte
			entry, rest, more = p.cut(rest, level)
			k, v, hasValue := p.cut(entry, level+1)
			if !hasValue {
				v = []byte(p.Null)
			}
			keys, values = append(keys, k), append(values, v)
			p.append(key, scratch, k)
		}
		parsed, seen, entries := scratch.NewArray(), map[string]bool{}, b.(*array.MapBuilder)
		defer parsed.Release()
		entries.Append(true)
		for i := range keys {
			if parsed.IsValid(i) && !seen[parsed.ValueStr(i)] {
				seen[parsed.ValueStr(i)] = true
				p.append(key, entries.KeyBuilder(), keys[i])
				p.append(value, entries.ItemBuilder(), values[i])
			}
		}
		return true
	}
}

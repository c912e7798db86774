package parquet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/roost-sql/roost/internal/sqltext"
)

// A Field is a column, or a part of one, that is found in a file by its id.
type Field struct {
	ID   int
	Name string
	// Type is the kernel's. For a nested field it is only the first word, and Children
	// has its fields, its element, or its key and value.
	Type     string
	Children []Field `json:",omitempty"`
	// Aliases are its names in files that have no ids.
	Aliases []string `json:",omitempty"`
	// Default is an expression for its value in files that lack it, unless that is NULL.
	Default string `json:",omitempty"`
	// Required forbids NULL. Only writers look at it.
	Required bool `json:"-"`
}

// The kinds of nested Field.
const (
	Struct = "STRUCT"
	List   = "LIST"
	Map    = "MAP"
)

// KernelType spells the field's type in full.
func (f Field) KernelType() string {
	switch f.Type {
	case List:
		return f.Children[0].KernelType() + "[]"
	case Map:
		return "MAP(" + f.Children[0].KernelType() + ", " + f.Children[1].KernelType() + ")"
	case Struct:
		fields := make([]string, len(f.Children))
		for i, child := range f.Children {
			fields[i] = sqltext.Ident(child.Name) + " " + child.KernelType()
		}
		return "STRUCT(" + strings.Join(fields, ", ") + ")"
	}
	return f.Type
}

// A Projection reads fields from one file, whose columns it calls by Aliases.
type Projection struct {
	*Footer
	// Constants has expressions, by id, for fields that the file lacks.
	Constants map[string]string
	// Used are the positions of the top-level columns that it has read.
	Used []int
	Err  error
}

// Aliases names the file's columns by their positions, after the table's own alias.
func (m *Footer) Aliases() string {
	names := make([]string, len(m.Fields))
	for i := range names {
		names[i] = "f" + strconv.Itoa(i)
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// Numbered reports whether the file's columns have ids.
func (m *Footer) Numbered() bool {
	return slices.ContainsFunc(m.Fields, func(n *Node) bool { return m.raw.FileMetaData.Schema[n.element].IsSetFieldID() })
}

// Value returns an expression for a top-level field of the table that is called alias.
func (p *Projection) Value(alias string, f Field) string {
	i := p.find(p.Fields, f)
	if i < 0 {
		return p.missing(f)
	}
	p.Used = append(p.Used, i)
	return p.convert(alias+".f"+strconv.Itoa(i), p.Fields[i], f, 0)
}

func (p *Projection) find(nodes []*Node, f Field) int {
	numbered := p.Numbered()
	return slices.IndexFunc(nodes, func(n *Node) bool {
		if element := p.raw.FileMetaData.Schema[n.element]; numbered {
			return element.IsSetFieldID() && int(element.GetFieldID()) == f.ID
		}
		return slices.Contains(f.Aliases, p.name(n))
	})
}

func (p *Projection) missing(f Field) string {
	value, constant := p.Constants[strconv.Itoa(f.ID)]
	if !constant {
		value = f.Default
	}
	if value == "" {
		value = "NULL"
	}
	return sqltext.Cast(value, f.KernelType())
}

func (p *Projection) convert(value string, n *Node, f Field, depth int) string {
	item := "e" + strconv.Itoa(depth)
	switch kind := p.kind(n); {
	case kind == "" && f.Children == nil:
		return p.convertLeaf(value, n, f.Type)
	case kind != f.Type:
		p.Err = fmt.Errorf("its column %q is not stored as a %s is", p.name(n), f.KernelType())
		return value
	case kind == List:
		value = eachElement(value, item, p.convert(item, n.children[0].children[0], f.Children[0], depth+1))
	case kind == Map:
		pair := n.children[0].children
		value = eachEntry(value, item, p.convert(extract(item, 0), pair[0], f.Children[0], depth+1), p.convert(extract(item, 1), pair[1], f.Children[1], depth+1))
	default:
		value = structOf(value, f, func(child Field) string {
			if i := p.find(n.children, child); i >= 0 {
				return p.convert(extract(value, i), n.children[i], child, depth+1)
			}
			return p.missing(child)
		})
	}
	return value
}

func eachElement(list, item, element string) string {
	return fmt.Sprintf("list_transform(%s, lambda %s: %s)", list, item, element)
}

func eachEntry(entries, item, key, value string) string {
	return "map_from_entries(" + eachElement("map_entries("+entries+")", item, "{'key': "+key+", 'value': "+value+"}") + ")"
}

// structOf makes one of f's fields, unless original is NULL.
func structOf(original string, f Field, valueOf func(Field) string) string {
	fields := make([]string, len(f.Children))
	for k, child := range f.Children {
		fields[k] = sqltext.String(child.Name) + ": " + valueOf(child)
	}
	return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN {%s} END", original, strings.Join(fields, ", "))
}

func extract(value string, position int) string {
	return fmt.Sprintf("struct_extract_at(%s, %d)", value, position+1)
}

// kind is empty for a leaf. It knows only the standard ways to store a list or a map.
func (p *Projection) kind(n *Node) string {
	element := p.raw.FileMetaData.Schema[n.element]
	isList := element.IsSetLogicalType() && element.LogicalType.IsSetLIST() || element.IsSetConvertedType() && element.ConvertedType.String() == "LIST"
	isMap := element.IsSetLogicalType() && element.LogicalType.IsSetMAP() || element.IsSetConvertedType() && strings.HasPrefix(element.ConvertedType.String(), "MAP")
	switch {
	case p.repeated(n):
	case n.children == nil:
		return ""
	case !isList && !isMap:
		return Struct
	case len(n.children) != 1 || !p.repeated(n.children[0]):
	case isMap && len(n.children[0].children) == 2:
		return Map
	case isList && len(n.children[0].children) == 1 && p.name(n.children[0]) != "array" && p.name(n.children[0]) != p.name(n)+"_tuple":
		return List
	}
	return "other"
}

// convertLeaf takes a value as its bits are meant, where a cast would go by the file's annotation or the session's zone.
func (p *Projection) convertLeaf(value string, n *Node, kernelType string) string {
	element := p.raw.FileMetaData.Schema[n.element]
	logical, isBytes := element.LogicalType, parquet.Type(element.GetType()) == parquet.Types.ByteArray
	zoned := logical != nil && logical.IsSetTIMESTAMP() && logical.TIMESTAMP.IsAdjustedToUTC
	annotated := logical != nil || element.IsSetConvertedType()
	switch {
	case kernelType == "TIMESTAMP WITH TIME ZONE" && !zoned:
		value = "timezone('UTC', " + sqltext.Cast(value, "TIMESTAMP") + ")"
	case kernelType == "TIMESTAMP" && zoned:
		value = "timezone('UTC', " + value + ")"
	case kernelType == "VARCHAR" && isBytes && !annotated:
		value = "decode(" + value + ")"
	case kernelType == "BLOB" && isBytes && annotated:
		value = "encode(" + value + ")"
	}
	return sqltext.Cast(value, kernelType)
}

package kernel

import (
	"fmt"
	"slices"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/roost-sql/roost/internal/sqltext"
)

// castsAround returns the text around a query that changes the types of its result, if cast changes any.
func castsAround(types []duckdb.LogicalType, cast func(column string, t duckdb.LogicalType) string) (before, after string) {
	casts, positions := make([]string, len(types)), make([]string, len(types))
	for i, t := range types {
		positions[i] = fmt.Sprintf("c%d", i)
		casts[i] = cast(positions[i], t)
	}
	if slices.Equal(casts, positions) {
		return "", ""
	}
	return "SELECT " + strings.Join(casts, ", ") + " FROM (", ") AS result(" + strings.Join(positions, ", ") + ")"
}

type replacement struct{ from, to string }

// replacing returns a value of type t with the types in it replaced, at any depth.
func replacing(value string, t duckdb.LogicalType, replace map[duckdb.Type]replacement) string {
	for _, r := range replacementsIn(t, replace) {
		value = fmt.Sprintf("replace_type(%s, NULL::%s, NULL::%s)", value, r.from, r.to)
	}
	return value
}

func replacementsIn(t duckdb.LogicalType, replace map[duckdb.Type]replacement) []replacement {
	id := duckdb.GetTypeId(t)
	if r, ok := replace[id]; ok {
		return []replacement{r}
	}
	if id == duckdb.TypeEnum {
		// Frames carry no dictionaries, and JDBC would show the indices.
		labels := make([]string, duckdb.EnumDictionarySize(t))
		for i := range labels {
			labels[i] = sqltext.String(duckdb.EnumDictionaryValue(t, duckdb.IdxT(i)))
		}
		return []replacement{{"ENUM(" + strings.Join(labels, ", ") + ")", "VARCHAR"}}
	}
	if id == duckdb.TypeGeometry && duckdb.GeometryTypeGetCRS(t) != "" {
		// The export fails inside when it looks the coordinate system up.
		return []replacement{{"GEOMETRY(" + sqltext.String(duckdb.GeometryTypeGetCRS(t)) + ")", "GEOMETRY"}}
	}
	children := childTypes(t)
	defer destroyTypes(children)
	var all []replacement
	for _, child := range children {
		for _, r := range replacementsIn(child, replace) {
			if !slices.Contains(all, r) {
				all = append(all, r)
			}
		}
	}
	return all
}

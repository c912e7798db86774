package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A rollup is a query of the kind that views are made of. Its tables are x and y.
type rollup struct {
	from                     string
	conditions, keys, values []string
	// ending is "", or one of rollupEndings.
	grouped bool
	ending  string
}

var (
	rollupSources = []string{
		"a AS x", "m AS x", "m AS x", "m AS x JOIN n AS y ON x.k = y.k", "n AS y JOIN m AS x ON y.k = x.k", "m AS x LEFT JOIN n AS y ON x.k = y.k",
		"n AS y RIGHT JOIN m AS x ON x.k = y.k", "n AS y LEFT JOIN m AS x ON x.k = y.k", "m AS x FULL JOIN n AS y ON x.k = y.k",
		"m AS x LEFT JOIN n AS y ON x.k = y.k AND y.v > 3", "m AS x JOIN m AS y ON x.k = y.k", "a AS x JOIN c AS y ON x.k = y.k", "a AS x LEFT JOIN n AS y ON x.k = y.k",
	}
	// Those of one row are near each other.
	rollupConditions = [][]string{
		{"x.k < 2", "x.k <= 2", "x.k <= 1", "x.k < 1.5", "x.k < 1", "2 > x.k", "x.k = 2", "x.k = 1", "x.k IN (0, 1)", "x.k IN (1, 2)", "x.k <> 2", "x.k BETWEEN 0 AND 2", "x.k IS NULL", "x.k IS NOT NULL", "(x.k < 2 OR x.k IS NULL)"},
		{"x.v > 3", "x.v >= 3", "x.v > 3.001", "x.v >= 3.25", "x.v > '3'", "x.v > 3e0", "x.v = 3"},
		{"x.s <> 'ant'", "x.s > 'ant'", "x.s >= 'ant'", "x.s IN ('ant', 'bee')", "x.s = 'bee'", "x.s IS NOT NULL", "lower(x.s) = 'ant'"},
		{"x.t >= DATE '2020-01-03'", "x.t > '2020-01-03'", "x.t > TIMESTAMP '2020-01-02 12:00'", "x.t > DATE '2020-01-02'"},
		{"y.v > 3", "y.v >= 3", "y.k IS NULL", "y.k < 2", "y.s = x.s"},
	}
	rollupKeys   = []string{"x.k", "x.s", "x.t", "x.v", "lower(x.s)", "x.k % 2", "x.s IS NULL", "y.k", "y.s", "coalesce(y.k, 9)"}
	rollupValues = []string{
		"count(*)", "count(x.v)", "sum(x.v)", "avg(x.v)", "avg(x.k)", "min(x.t)", "max(x.k)", "max(x.s)", "sum(x.k)", "count(DISTINCT x.s)", "count(DISTINCT x.k)", "median(x.id)",
		"sum(x.v) FILTER (x.k > 0)", "sum(x.v) / count(*)", "var_pop(x.id)", "count(y.k)", "sum(x.v * y.v)",
	}
	rollupEndings = []string{"HAVING count(*) > 2", "ORDER BY ALL", "ORDER BY ALL LIMIT 3", "ROLLUP", "DISTINCT"}
)

func anyOf[T any](r *rand.Rand, all []T) T { return all[r.IntN(len(all))] }

func someOf(r *rand.Rand, all []string, most int) (some []string) {
	for range r.IntN(most + 1) {
		some = append(some, anyOf(r, all))
	}
	return slices.Compact(slices.Sorted(slices.Values(some)))
}

func newRollup(r *rand.Rand) rollup {
	q := rollup{from: anyOf(r, rollupSources), grouped: r.IntN(4) > 0, keys: someOf(r, rollupKeys, 5), values: someOf(r, rollupValues, 6)}
	for range r.IntN(3) {
		q.conditions = append(q.conditions, anyOf(r, anyOf(r, rollupConditions)))
	}
	if !q.grouped || r.IntN(2) == 0 {
		q.keys = slices.Compact(slices.Sorted(slices.Values(append(q.keys, "x.k", "x.s", "x.v"))))
	}
	if r.IntN(4) == 0 {
		q.ending = anyOf(r, rollupEndings)
	}
	return q
}

// near returns a query that differs in a few details, each of which may or may not spoil a match.
func (q rollup) near(r *rand.Rand) rollup {
	q.conditions = slices.Clone(q.conditions)
	without := func(all []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(string) bool { return r.IntN(3) == 0 })
	}
	for range r.IntN(4) {
		switch r.IntN(11) {
		case 0, 1, 2:
			for i, condition := range q.conditions {
				if j := slices.IndexFunc(rollupConditions, func(row []string) bool { return slices.Contains(row, condition) }); r.IntN(len(q.conditions)) == 0 {
					q.conditions[i] = anyOf(r, rollupConditions[j])
				}
			}
		case 3:
			q.conditions = append(without(q.conditions), anyOf(r, anyOf(r, rollupConditions)))
		case 4, 5:
			q.keys = without(q.keys)
		case 6:
			q.keys = append(without(q.keys), anyOf(r, rollupKeys))
		case 7:
			q.values, q.grouped = append(without(q.values), anyOf(r, rollupValues)), true
		case 8:
			q.from = rollupSources[(slices.Index(rollupSources, q.from)+len(rollupSources)+r.IntN(5)-2)%len(rollupSources)]
		default:
			q.ending = anyOf(r, append(rollupEndings, "", "", ""))
		}
	}
	return q
}

// sql calls the columns c0, c1 and so on.
func (q rollup) sql() string {
	usable := func(all []string) []string {
		all = slices.DeleteFunc(slices.Clone(all), func(e string) bool { return strings.Contains(e, "y.") && !strings.Contains(q.from, " y") })
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	keys, items := usable(q.keys), usable(q.keys)
	if q.grouped {
		items = append(usable(append(q.values, "count(*)")), keys...)
	} else if len(items) == 0 {
		items = []string{"x.id"}
	}
	for i := range items {
		items[i] += fmt.Sprint(" AS c", i)
	}
	sql := "SELECT " + map[bool]string{true: "DISTINCT "}[q.ending == "DISTINCT" && !q.grouped] + strings.Join(items, ", ") + " FROM " + q.from
	if conditions := usable(q.conditions); len(conditions) > 0 {
		sql += " WHERE " + strings.Join(conditions, " AND ")
	}
	switch list := strings.Join(keys, ", "); {
	case q.grouped && list != "" && q.ending == "ROLLUP":
		sql += " GROUP BY ROLLUP (" + list + ")"
	case q.grouped && list != "":
		sql += " GROUP BY " + list
	}
	// Rounding would decide which rows a limit takes.
	if strings.HasPrefix(q.ending, "ORDER") && !strings.Contains(sql, "avg") && !strings.Contains(sql, "var_") && !strings.Contains(sql, "/") || strings.HasPrefix(q.ending, "HAVING") && q.grouped {
		sql += " " + q.ending
	}
	return sql
}

package suite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
)

// Samples returns values of a type, as in federation.Condition. A BLOB's are in hex. They are those that systems disagree on.
func Samples(sqlType string) []string {
	return map[string][]string{
		"BOOLEAN":       {"true", "false"},
		"TINYINT":       {"0", "-1", "127", "-128", "7"},
		"SMALLINT":      {"0", "-1", "32767", "-32768", "7"},
		"INTEGER":       {"0", "-1", "2147483647", "-2147483648", "7", "8"},
		"BIGINT":        {"0", "-1", "9223372036854775807", "-9223372036854775808", "9007199254740993", "9007199254740992", "7"},
		"FLOAT":         {"0", "-0", "0.1", "-1.5", "3.4e+38", "NaN", "+Inf", "-Inf"},
		"DOUBLE":        {"0", "-0", "0.1", "0.30000000000000004", "-1.5", "1e+300", "5e-324", "NaN", "+Inf", "-Inf"},
		"DECIMAL(9,2)":  {"0.00", "0.01", "-0.10", "9999999.99", "-9999999.99", "10000.00"},
		"DECIMAL(38,6)": {"0.000000", "-0.000001", "99999999999999999999999999999999.999999", "18446744073709551616.500000", "1.100000"},
		"VARCHAR": {
			"", "a", "A", "a ", "b", "B", "ab", "é", "e\u0301", "z", "\uff5e", "😀", "it's", `back\slash`, `"quoted", {x}`, "100%_", "NULL", `\N`, "tab\tand\nline", "'; DROP TABLE t; --",
		},
		"BLOB":                     {"", "00", "ff00275c", "61"},
		"DATE":                     {"1970-01-01", "1969-12-31", "2000-02-29", "0001-01-01", "9999-12-30", "1582-10-10"},
		"TIME":                     {"00:00:00", "23:59:59.999999", "12:30:00.5"},
		"TIMESTAMP":                {"1970-01-01 00:00:00", "1969-12-31 23:59:59.999999", "2021-03-28 02:30:00", "2021-03-28 02:30:00.000001", "9999-12-30 00:00:00"},
		"TIMESTAMP WITH TIME ZONE": {"1970-01-01 00:00:00+00", "1969-12-31 23:59:59.999999+00", "2021-10-31 00:30:00+00", "2021-10-31 01:30:00+00"},
		"UUID":                     {"00000000-0000-0000-0000-000000000000", "7fffffff-ffff-ffff-ffff-ffffffffffff", "80000000-0000-0000-0000-000000000001", "ffffffff-0000-0000-0000-000000000000"},
	}[sqlType]
}

func literal(sqlType, value string) string {
	if sqlType == "BLOB" {
		return "from_hex(" + sqltext.String(value) + ")"
	}
	return sqltext.Cast(sqltext.String(value), sqlType)
}

// rows returns those with some ids. Each has the same values in every call. The first has no NULL, for a source that infers its columns.
func (c *cluster) rows(from, to int) (rows [][]*string) {
	for id := from; id < to; id++ {
		random, row := rand.New(rand.NewPCG(uint64(id), 0)), []*string{new(fmt.Sprint(id))}
		for _, sqlType := range c.Types {
			held := slices.DeleteFunc(Samples(sqlType), func(value string) bool { return c.Lacks != nil && c.Lacks(sqlType, value) })
			if row = append(row, &held[random.IntN(len(held))]); id > 0 && random.IntN(6) == 0 {
				row[len(row)-1] = nil
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// randomQuery may compare with values that the source cannot store.
func (c *cluster) randomQuery(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	test := func(j int) string {
		name, sqlType := c.columns[j].Name, c.columns[j].Type
		value := func() string {
			if j == 0 {
				return fmt.Sprint(random.IntN(tableRows))
			}
			return literal(sqlType, pick(Samples(sqlType)...))
		}
		switch kind := random.IntN(10); {
		case kind == 0:
			return name + pick(" IS NULL", " IS NOT NULL")
		case kind == 1:
			return name + pick(" IN (", " NOT IN (") + value() + ", " + value() + ", " + value() + ")"
		case kind == 2:
			return name + " BETWEEN " + value() + " AND " + value()
		case kind == 3 && sqlType == "VARCHAR":
			return name + pick(" LIKE 'a%'", " LIKE 'é%'", " ILIKE 'a'", " COLLATE nocase = 'a'", " COLLATE nocase < 'b'")
		case kind == 3:
			return name + pick(" IS DISTINCT FROM ", " IS NOT DISTINCT FROM ") + value()
		}
		return name + pick(" = ", " = ", " <> ", " < ", " <= ", " > ", " >= ") + value()
	}
	var conditions []string
	for range 1 + random.IntN(2) {
		j := random.IntN(len(c.columns))
		conditions = append(conditions, pick(test(j), test(j), test(j), "NOT ("+test(j)+")", "("+test(j)+" OR "+test(j)+")", "("+test(j)+" OR "+test(random.IntN(len(c.columns)))+")"))
	}
	where, key := " WHERE "+strings.Join(conditions, " AND "), c.columns[random.IntN(len(c.columns))].Name
	return pick(
		"SELECT id FROM @"+where, "SELECT id FROM @"+where, "SELECT count(*) FROM (FROM @"+where+" LIMIT 40)",
		"SELECT id FROM @"+where+" UNION ALL SELECT id FROM @ WHERE "+test(0),
		"SELECT count(*), sum(a.id) FROM @ a JOIN (SELECT id, "+key+" FROM @"+where+" ORDER BY id LIMIT 3) b USING ("+key+")",
	)
}

package integration

import (
	"fmt"
	"strings"
)

const mixViews = 4

// both runs a statement on the cluster and on the oracle, which keeps m and n in its memory and has plain views.
func (m *mix) both(sql string) {
	m.client.exec(sql)
	check(m.lake.t, m.lake.kernel.Exec(m.lake.t.Context(), strings.Replace(sql, "MATERIALIZED ", "", 1)))
}

func (m *mix) createManaged() {
	m.both("CREATE TABLE m AS FROM a")
	m.both("CREATE TABLE n AS FROM (" + generatedRows(0, 7) + ")")
	for view := range mixViews {
		m.defineView(view)
	}
}

func (m *mix) defineView(view int) {
	m.views[view] = newRollup(m.Rand)
	m.both(fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW v%d AS %s", view, m.views[view].sql()))
}

// write returns the kind of step that it took.
func (m *mix) write() string {
	table, view := anyOf(m.Rand, []string{"m", "m", "n"}), m.IntN(mixViews)
	switch chance := m.IntN(100); {
	case chance < 30:
		m.both("INSERT INTO " + table + " " + generatedRows(0, m.IntN(20)) + " WHERE range % 3 = 0")
		return "insert"
	case chance < 35:
		m.both(fmt.Sprintf("UPDATE %s SET v = v + 1, k = nullif(k, %d) WHERE id %% 5 = %d", table, m.IntN(3), m.IntN(5)))
		return "update"
	case chance < 41:
		m.both(fmt.Sprintf("DELETE FROM %s WHERE id %% 7 = %d", table, m.IntN(7)))
		return "delete rows"
	case chance < 48:
		m.client.exec("OPTIMIZE "+table, "VACUUM RETAIN "+anyOf(m.Rand, []string{"0", "1"})+" HOURS")
		return "compact"
	case chance < 52:
		m.client.exec("BEGIN", "DELETE FROM "+table, fmt.Sprint("REFRESH MATERIALIZED VIEW v", view))
		m.client.query(m.views[view].sql())
		m.client.exec("ROLLBACK")
		return "rollback"
	case chance < 70:
		m.defineView(view)
		return "new view"
	}
	for view := range mixViews {
		m.client.exec(fmt.Sprint("REFRESH MATERIALIZED VIEW v", view))
	}
	return "refresh"
}

// nearView asks for a view, or for nearly a view or the last such query.
func (m *mix) nearView(step int) {
	view := m.IntN(mixViews)
	sql := fmt.Sprint("FROM v", view)
	switch m.IntN(8) {
	case 0:
	case 1:
		sql = fmt.Sprintf("SELECT count(c0), min(c0), (SELECT count(*) FROM v%d) FROM v%d", m.IntN(mixViews), view)
	case 2: // an average of averages
		sql = fmt.Sprintf("SELECT avg(TRY_CAST(c0::VARCHAR AS DOUBLE)) FROM (%s)", m.views[view].near(m.Rand).sql())
	case 3, 4:
		if m.last.from != "" {
			m.last = m.last.near(m.Rand)
			sql = m.last.sql()
		}
	default:
		m.last = m.views[view].near(m.Rand)
		sql = m.last.sql()
	}
	plan := m.client.explain(sql)
	for _, use := range mixUses {
		if strings.Contains(plan, use) && !strings.Contains(sql, "FROM v") {
			m.counts[use]++
		}
	}
	want, err := m.lake.answer(m.lake.t.Context(), sql)
	check(m.lake.t, err)
	if err := m.client.query(sql).Diff(want, strings.Contains(sql, "ORDER") && !strings.Contains(sql, "FROM (")); err != nil {
		m.lake.t.Errorf("step %d: %s\n%v\n%sv%d is %s", step, sql, err, plan, view, m.views[view].sql())
	}
}

var mixUses = []string{"Uses the materialized view", "have gained", "Uses the cached result"}

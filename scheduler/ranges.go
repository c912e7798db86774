package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/stage"
)

// A territory is the values that belong to one task: from its own start up to
// the next territory's. The first also has all lower values, and NULL.
type territory struct {
	start predicate.Key
	task  int
	// reach is the highest value in its splits. Those from the next start on are strays.
	reach predicate.Key
}

// A keyMap is the territories of a sorted table, in order.
type keyMap struct {
	territories []territory
	kernelType  string
}

// keyMapOf must place splits as shares does.
func (x *execution) keyMapOf(r *stage.Ranges) keyMap {
	preferences := x.preferencesOf(r.Scan.Snapshot, ids(x.Workers))
	bySplit := make([]territory, len(r.Scan.Kept))
	for i, position := range r.Scan.Kept {
		values := r.Scan.Snapshot.Ranges[position][r.Column]
		bySplit[i] = territory{start: values.Min, reach: values.Max}
		bySplit[i].task, _ = choose(preferences[r.Scan.Read.Splits[i].Location()], x.Workers)
	}
	return newKeyMap(bySplit, r.Scan.Read.Columns[r.Column].Type)
}

func newKeyMap(bySplit []territory, kernelType string) keyMap {
	slices.SortStableFunc(bySplit, func(a, b territory) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.reach, b.reach)) })
	m := keyMap{kernelType: kernelType}
	for _, next := range bySplit {
		if last := len(m.territories) - 1; last >= 0 && m.territories[last].task == next.task {
			m.territories[last].reach = max(m.territories[last].reach, next.reach)
		} else {
			m.territories = append(m.territories, next)
		}
	}
	return m
}

func (m keyMap) literal(k predicate.Key) string {
	if m.kernelType == "DATE" {
		return sqltext.Cast(sqltext.String(predicate.ScaleOf("DATE").Text(k)), "DATE")
	}
	return predicate.ScaleOf(m.kernelType).Text(k)
}

// answer returns the SQL of a question for one task.
func (m keyMap) answer(question stage.Question, value string, task int) string {
	if question == stage.Owner {
		return m.owner(value, m.territories)
	}
	var alternatives []string
	for i, own := range m.territories {
		if own.task != task {
			continue
		}
		switch question {
		case stage.Owned:
			alternatives = append(alternatives, m.within(value, i))
		case stage.Covered:
			alternatives = append(alternatives, m.between(value, own.start, own.reach))
		default:
			alternatives = append(alternatives, m.strays(value, i)...)
		}
	}
	// The kernel skips row groups by one OR of ranges, but not by an AND of several.
	return cmp.Or(strings.Join(alternatives, " OR "), "false")
}

// strays returns conditions for the rows of a territory's splits that belong to
// other tasks. They may reach over several territories.
func (m keyMap) strays(value string, i int) (conditions []string) {
	own := m.territories[i]
	for j := i + 1; j < len(m.territories) && m.territories[j].start <= own.reach; j++ {
		switch {
		case m.territories[j].task == own.task:
		case j+1 < len(m.territories) && m.territories[j+1].start <= own.reach:
			conditions = append(conditions, m.within(value, j))
		default:
			conditions = append(conditions, m.between(value, m.territories[j].start, own.reach))
		}
	}
	return conditions
}

func (m keyMap) between(value string, low, high predicate.Key) string {
	return fmt.Sprintf("%s >= %s AND %[1]s <= %[3]s", value, m.literal(low), m.literal(high))
}

// within is the condition that a value is in the territory at a position.
func (m keyMap) within(value string, i int) string {
	from := value + " >= " + m.literal(m.territories[i].start)
	switch last := len(m.territories) - 1; {
	case last == 0:
		return "true"
	case i == 0:
		return fmt.Sprintf("%s < %s OR %[1]s IS NULL", value, m.literal(m.territories[1].start))
	case i == last:
		return from
	}
	return from + " AND " + value + " < " + m.literal(m.territories[i+1].start)
}

// owner is a binary search, written as nested CASEs.
func (m keyMap) owner(value string, among []territory) string {
	if len(among) == 1 {
		return strconv.Itoa(among[0].task)
	}
	half := len(among) / 2
	return fmt.Sprintf("CASE WHEN %s >= %s THEN %s ELSE %s END", value, m.literal(among[half].start), m.owner(value, among[half:]), m.owner(value, among[:half]))
}

package substrait

import (
	"slices"
	"strconv"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
)

var kernelTimes = map[string]dataType{
	"TIME": {kind: timeOfDay, precision: micros}, "TIME_NS": {kind: timeOfDay, precision: nanos},
	"TIMESTAMP_S": {kind: timestamp}, "TIMESTAMP_MS": {kind: timestamp, precision: millis},
	"TIMESTAMP": {kind: timestamp, precision: micros}, "TIMESTAMP_NS": {kind: timestamp, precision: nanos},
	"TIMESTAMP WITH TIME ZONE": {kind: instant, precision: micros}, "TIMESTAMPTZ_NS": {kind: instant, precision: nanos},
}

// kernelType reads a type as the kernel writes it.
func (c *converter) kernelType(written string) dataType {
	return c.typeIn(slices.Collect(sqltext.Tokens(written)))
}

func (c *converter) typeIn(tokens []sqltext.Token) dataType {
	c.spend(len(tokens))
	words := make([]string, len(tokens))
	for i, token := range tokens {
		words[i] = token.Text
	}
	last := len(words) - 1
	switch {
	case last > 1 && words[last-1] == "[":
		return c.nested(list, c.typeIn(tokens[:last-1]))
	case last == 5 && words[0] == "DECIMAL":
		precision, _ := strconv.Atoi(words[2])
		scale, _ := strconv.Atoi(words[4])
		return decimalOf(precision, scale)
	case last > 2 && words[0] == "MAP" && words[last] == ")":
		params := parametersIn(tokens)
		return c.nested(mapping, c.typeIn(params[0]), c.typeIn(params[1]))
	case last > 2 && words[0] == "STRUCT" && words[last] == ")":
		var fields []dataType
		var names []string
		for _, param := range parametersIn(tokens) {
			name := param[0].Text
			if name[0] == '"' {
				name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
			}
			fields, names = append(fields, c.typeIn(param[1:])), append(names, name)
		}
		return c.structOf(fields, names)
	}
	name := strings.Join(words, " ")
	if t, isTime := kernelTimes[name]; isTime {
		return t
	}
	if k := kind(name); k.isInteger() || k.isFloat() || slices.Contains([]kind{boolean, text, binary, uuid, date, interval}, k) {
		return dataType{kind: k}
	}
	return dataType{kind: opaque, name: strings.Trim(name, `"`)}
}

// parametersIn splits NAME(a, b) into a and b.
func parametersIn(tokens []sqltext.Token) (params [][]sqltext.Token) {
	start, depth := 2, 0
	for i, token := range tokens {
		switch token.Text {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 1 && token.Text == "," || i == len(tokens)-1 {
			params, start = append(params, tokens[start:i]), i+1
		}
	}
	return params
}

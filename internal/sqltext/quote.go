// Package sqltext quotes names and values for the kernel's dialect. Any text
// that Roost did not write itself enters SQL through this package.
package sqltext

import "strings"

// RefusalPrefix marks a string as the message of the error that casting it to a
// number raises. A call of error() would be plainer, but it is volatile, and
// with it in a query the optimizer leaves joins as cross products.
const RefusalPrefix = "refused: "

// Ident quotes one identifier.
func Ident(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// Path quotes a dotted name.
func Path(parts ...string) string { return join(parts, Ident, ".") }

// Idents quotes names, with commas between them.
func Idents(names []string) string { return join(names, Ident, ", ") }

// String quotes a string value.
func String(value string) string {
	quoted := "'" + strings.ReplaceAll(value, "'", "''") + "'"
	if !strings.Contains(value, "\x00") {
		return quoted
	}
	// SQL reaches the kernel as a C string, which a NUL would cut short.
	return "concat(" + strings.ReplaceAll(quoted, "\x00", "', chr(0), '") + ")"
}

// Unquote returns the value of text that is exactly one plain string.
func Unquote(quoted string) (value string, ok bool) {
	inner, opens := strings.CutPrefix(quoted, "'")
	inner, closes := strings.CutSuffix(inner, "'")
	return strings.ReplaceAll(inner, "''", "'"), opens && closes && !strings.Contains(strings.ReplaceAll(inner, "''", ""), "'")
}

// Strings quotes a list of string values.
func Strings(values []string) string { return "[" + join(values, String, ", ") + "]" }

// Cast converts an expression to a type that the kernel itself named.
func Cast(expression, kernelType string) string {
	return "CAST(" + expression + " AS " + kernelType + ")"
}

// Fold returns the form under which the kernel compares identifiers: only
// ASCII letters ignore case.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func join(items []string, quote func(string) string, separator string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = quote(item)
	}
	return strings.Join(quoted, separator)
}

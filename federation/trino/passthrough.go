package trino

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// token follows Trino's lexer, which unlike the kernel's has no nested comments, dollar quotes or escapes.
var token = regexp.MustCompile(`(?s)--[^\r\n]*|/\*.*?\*/|/\*|'[^']*'|"[^"]*"|[A-Za-z_]\w*|\S`)

var (
	queryOpenings = []string{"SELECT", "WITH", "VALUES", "TABLE", "("}
	// harmlessFunctions are the table functions of Trino itself. Those of its connectors run anything in another system.
	harmlessFunctions = []string{"SEQUENCE", "EXCLUDE_COLUMNS"}
)

// subquery puts a pass-through in brackets. Trino takes one statement at a time, so
// in a FROM it is Trino's own grammar that keeps out all that would write.
func subquery(text string) (string, error) {
	var words []string
	end := 0
	for _, span := range token.FindAllStringIndex(text, -1) {
		word := strings.ToUpper(text[span[0]:span[1]])
		if word == "/*" || word == "'" || word == `"` {
			return "", errors.New("the query has a quote or a comment that does not end")
		} else if !strings.HasPrefix(word, "--") && !strings.HasPrefix(word, "/*") {
			if words = append(words, word); word != ";" {
				end = span[1]
			}
		}
	}
	if last := len(words) - 1; last >= 0 && words[last] == ";" {
		words = words[:last]
	}
	if len(words) == 0 || !slices.Contains(queryOpenings, words[0]) || slices.Contains(words, ";") {
		return "", errors.New("query takes one SELECT, WITH, VALUES or TABLE, and nothing that changes anything")
	}
	depth := 0
	for i, word := range words {
		switch word {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth < 0 {
			break
		} else if rest := words[i+1:]; word == "TABLE" && len(rest) > 2 && rest[0] == "(" && !isHarmless(rest[1:]) {
			return "", errors.New("query takes no table function but sequence and exclude_columns, since another might change something")
		}
	}
	if depth != 0 {
		return "", errors.New("the query's brackets do not match")
	}
	return "(" + text[:end] + ")", nil
}

// isHarmless takes what follows "TABLE (". That may also be a function's argument: a query, or a name with no "(" after it.
func isHarmless(words []string) bool {
	bracket := slices.IndexFunc(words, func(word string) bool { return word == "(" || word == ")" })
	isCall := bracket >= 0 && words[bracket] == "(" && !slices.Contains(queryOpenings, words[0])
	return !isCall || bracket == 1 && slices.Contains(harmlessFunctions, words[0])
}

MACRO codepoint(s VARCHAR) AS _unless(length(s) <> 1, 'codepoint() takes one character', unicode(s));
MACRO normalize(s VARCHAR) AS nfc_normalize(s);
MACRO trail(s VARCHAR, n BIGINT) AS CASE WHEN n < 0 THEN s[1:0] ELSE right(s, n) END;

OVERLOAD replace(s VARCHAR, search VARCHAR) AS replace(s, search, '');
MACRO replace_first(s VARCHAR, search VARCHAR, replacement VARCHAR) AS _replace_at(s, instr(s, search), length(search), replacement);
MACRO _replace_at(s, place, length, replacement) AS
  CASE WHEN place = 0 AND replacement IS NOT NULL THEN s ELSE left(s, place - 1) || replacement || substr(s, place + length) END;

OVERLOAD split(s VARCHAR, delimiter VARCHAR, most BIGINT) AS _unless(most < 1 OR delimiter = '', 'split() takes a delimiter that is not empty, and a positive limit',
  CASE WHEN delimiter IS NOT NULL THEN _rest_joined(string_split(s, delimiter), delimiter, most) END);
MACRO _rest_joined(parts, delimiter, most) AS
  CASE WHEN len(parts) <= most THEN parts WHEN len(parts) > most THEN list_append(parts[1:most - 1], array_join(parts[most:], delimiter)) END;

OVERLOAD strpos(s VARCHAR, search VARCHAR, instance BIGINT) AS _instance(s, search, instance, 1);
MACRO strrpos(s VARCHAR, search VARCHAR) AS strrpos(s, search, 1);
MACRO strrpos(s VARCHAR, search VARCHAR, instance BIGINT) AS _instance(s, search, instance, -1);
-- Instances may overlap.
MACRO _instance(s, search, instance, direction) AS _unless(instance < 1, 'instances of a substring are counted from 1',
  CASE WHEN s || search IS NULL OR instance IS NULL THEN NULL WHEN search = '' THEN 1
    ELSE coalesce(list_filter(range(1, length(s) + 1), lambda i: substr(s, i, length(search)) = search)[instance * direction], 0) END);

MACRO hamming_distance(a VARCHAR, b VARCHAR) AS _unless(length(a) <> length(b), 'hamming_distance() takes strings of one length',
  len(list_filter(zip(string_split(a, ''), string_split(b, '')), lambda pair: pair[1] <> pair[2])));
-- The kernel compares bytes, so each character is first given a byte of its own.
MACRO levenshtein_distance(a VARCHAR, b VARCHAR) AS
  CASE WHEN strlen(a || b) = length(a || b) THEN levenshtein(a, b) ELSE _levenshtein(a, b, list_distinct(string_split(a || b, ''))) END;
MACRO _levenshtein(a, b, alphabet) AS _unless(len(alphabet) > 127, 'levenshtein_distance() takes at most 127 different characters',
  levenshtein(_respelled(a, alphabet), _respelled(b, alphabet)));
MACRO _respelled(s, alphabet) AS array_join(list_transform(string_split(s, ''), lambda c: chr(list_position(alphabet, c))), '');

OVERLOAD regexp_replace(s VARCHAR, pattern VARCHAR) AS regexp_replace(s, pattern, '', 'g');
MACRO regexp_like(s VARCHAR, pattern VARCHAR) AS regexp_matches(s, pattern);
MACRO regexp_split(s VARCHAR, pattern VARCHAR) AS
  _unless(list_contains(regexp_extract_all(s, pattern), ''), 'the pattern of regexp_split() matched an empty string',
    CASE WHEN pattern IS NOT NULL THEN string_split_regex(s, pattern) END);

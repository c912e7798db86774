MACRO json_parse(s VARCHAR) AS json_normalize(s)::JSON;
MACRO json_format(j) AS json(j)::VARCHAR;
MACRO is_json_scalar(j) AS json_type(j) NOT IN ('ARRAY', 'OBJECT');

MACRO json_extract_scalar(j VARCHAR, path VARCHAR) AS _scalar_at(j, _pointer(path));
MACRO _scalar_at(j, pointer) AS _scalar(_value_at(j, pointer), j, pointer);
MACRO _value_at(j, pointer) AS CASE WHEN json_valid(j) THEN json_extract(j, pointer) END;
MACRO _scalar(value, j, pointer) AS CASE
  WHEN left(value::VARCHAR, 1) IN ('[', '{') THEN NULL
  WHEN json_type(value) = 'DOUBLE' OR value::VARCHAR = '0' AND contains(j, '-0') THEN json_extract_string(_numbers_quoted(j), '/0' || pointer)
  ELSE json_extract_string(value, '$') END;
-- The kernel would give 1.50 as 1.5. With a number at the end every match begins
-- where the last one ended, and so never within a string.
MACRO _numbers_quoted(j) AS
  regexp_replace('[' || j || ',0]', '((?:"(?:[^"\\]|\\.)*"|[^"\d-])*)(-?\d[\d.eE+-]*)', '\1"\2"', 'g');

MACRO json_size(j VARCHAR, path VARCHAR) AS _size(_value_at(j, _pointer(path)));
MACRO _size(value) AS CASE WHEN json_type(value) = 'OBJECT' THEN len(json_keys(value)) ELSE json_array_length(value)::BIGINT END;

-- As in a JSON pointer, a step of Presto's is a key or an index, whichever it finds.
MACRO _pointer(path) AS _pointer_of(path, regexp_extract_all(path, '\.[\pL\pN_:][\pL\pN_:-]*|\[\w+\]|\["[^"\\]*"\]|\[''[^''\\]*''\]'));
MACRO _pointer_of(path, steps) AS
  _unless(path <> '$' || array_join(steps, '') OR regexp_matches(path, '\[0\d'), 'the JSON path ' || path || ' is not $ followed by steps such as .key, ["key"] and [0]',
    array_join(list_transform(steps, lambda step: '/' || replace(replace(
      CASE WHEN step[1] = '.' THEN step[2:] WHEN step[2] IN ('"', '''') THEN step[3:-3] ELSE step[2:-2] END, '~', '~0'), '/', '~1')), ''));

-- An integer never equals a number with a fraction, not even 1.0.
MACRO json_array_contains(j VARCHAR, value) AS CASE WHEN value IS NULL OR NOT json_valid(j) THEN NULL WHEN json_type(j) = 'ARRAY' THEN
  list_contains(list_transform(json_extract(j, '$[*]'), lambda element: element::VARCHAR),
    CASE WHEN typeof(value) LIKE 'DECIMAL%' THEN to_json(TRY_CAST(value AS DOUBLE)) ELSE to_json(value) END::VARCHAR) END;

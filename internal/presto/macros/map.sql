MACRO map_filter(m, f LAMBDA) AS map_from_entries(list_filter(map_entries(m), lambda e: f(e.key, e.value)));
MACRO transform_keys(m, f LAMBDA) AS map_from_entries(list_transform(map_entries(m), lambda e: (f(e.key, e.value), e.value)));
MACRO transform_values(m, f LAMBDA) AS map_from_entries(list_transform(map_entries(m), lambda e: (e.key, f(e.key, e.value))));
MACRO map_zip_with(a, b, f LAMBDA) AS map_from_entries(list_transform(_paired(a, b), lambda e: (e.key, f(e.key, e.one, e.other))));
MACRO _paired(a, b) AS
  list_transform(array_union(map_keys(a), map_keys(b)), lambda k: {key: k, one: map_extract_value(a, k), other: map_extract_value(b, k)});

MACRO all_keys_match(m, f LAMBDA) AS all_match(map_keys(m), f);
MACRO any_keys_match(m, f LAMBDA) AS any_match(map_keys(m), f);
MACRO no_keys_match(m, f LAMBDA) AS none_match(map_keys(m), f);
MACRO any_values_match(m, f LAMBDA) AS any_match(map_values(m), f);
MACRO no_values_match(m, f LAMBDA) AS none_match(map_values(m), f);

MACRO map_remove_null_values(m) AS map_filter(m, lambda k, v: v IS NOT NULL);
MACRO map_subset(m, wanted) AS CASE WHEN wanted IS NOT NULL THEN map_filter(m, lambda k, v: list_contains(wanted, k)) END;
MACRO map_normalize(m) AS _divided(m, list_sum(map_values(m))::DOUBLE);
MACRO _divided(m, total) AS transform_values(m, lambda k, v: v / total);

MACRO map_top_n_keys(m, n BIGINT) AS array_top_n(map_keys(m), n);
MACRO map_top_n_values(m, n BIGINT) AS array_top_n(map_values(m), n);
MACRO map_top_n(m, n BIGINT) AS map_from_entries(list_transform(
  array_top_n(list_transform(map_entries(m), lambda e, i: {known: e.value IS NOT NULL, value: e.value, earlier: -i, key: e.key}), n), lambda e: (e.key, e.value)));

MACRO multimap_from_entries(pairs) AS _grouped(list_transform(pairs,
  lambda pair: _unless(pair IS NULL, 'multimap_from_entries() was given a NULL entry', {key: struct_values(pair)[1], value: struct_values(pair)[2]})));

MACRO split_to_map(s VARCHAR, between_entries VARCHAR, within_entry VARCHAR) AS map_from_entries(_split_entries(s, between_entries, within_entry));
MACRO split_to_multimap(s VARCHAR, between_entries VARCHAR, within_entry VARCHAR) AS _grouped(_split_entries(s, between_entries, within_entry));
MACRO _split_entries(s, between_entries, within_entry) AS
  _unless(between_entries = '' OR within_entry = '' OR between_entries = within_entry, 'the two delimiters must differ, and not be empty',
    CASE WHEN between_entries || within_entry IS NOT NULL THEN list_transform(_without_empty_last(string_split(s, between_entries)),
      lambda entry: _as_entry(string_split(entry, within_entry))) END);
MACRO _without_empty_last(parts) AS CASE WHEN parts[-1] = '' THEN parts[1:len(parts) - 1] ELSE parts END;
MACRO _as_entry(parts) AS _unless(len(parts) <> 2, 'the delimiter between key and value must be in each entry once', {key: parts[1], value: parts[2]});

-- _runs makes a list of the entries of each key, in the order in which the keys first come.
-- It sorts, since searching would take quadratic time.
MACRO _runs(entries) AS list_transform(
  list_sort(_cut_at_new_keys(list_sort(list_transform(entries, lambda e, i: {key: e.key, place: i, value: e.value})))), lambda e: e.run);
MACRO _cut_at_new_keys(sorted) AS list_transform(
  _spans(list_filter(range(1, len(sorted) + 1), lambda i: i = 1 OR sorted[i].key IS DISTINCT FROM sorted[i - 1].key)),
  lambda span: {place: sorted[span[1]].place, run: _part(sorted, span[1], coalesce(span[2], len(sorted) + 1))});
MACRO _spans(starts) AS zip(starts, starts[2:]);
MACRO _first_of_each_key(entries) AS list_transform(_runs(entries), lambda run: {key: run[1].key, value: run[1].value});
MACRO _grouped(entries) AS map_from_entries(list_transform(_runs(entries), lambda run: (run[1].key, list_transform(run, lambda e: e.value))));

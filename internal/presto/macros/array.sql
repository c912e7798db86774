MACRO transform(a, f LAMBDA) AS list_transform(a, f);
OVERLOAD filter(a, f LAMBDA) AS list_filter(a, f);
OVERLOAD reduce(a, initial, step LAMBDA, finish LAMBDA) AS _finished(_reduced({items: a, initial: initial}, step), finish);
MACRO _reduced(given, step LAMBDA) AS CASE WHEN given.items IS NOT NULL THEN [list_reduce(given.items, step, given.initial)] END;
MACRO _finished(state, finish LAMBDA) AS list_transform(state, finish)[1];

MACRO any_match(a, f LAMBDA) AS _any(list_transform(a, f));
MACRO none_match(a, f LAMBDA) AS NOT any_match(a, f);
MACRO all_match(a, f LAMBDA) AS none_match(list_transform(a, f), lambda holds: NOT holds);
MACRO _any(truths) AS CASE WHEN list_contains(truths, true) THEN true WHEN NOT _has_null(truths) THEN false END;
MACRO _has_null(a) AS list_count(a) < len(a);

MACRO find_first_index(a, f LAMBDA) AS list_position(list_transform(a, f), true)::BIGINT;
MACRO find_first(a, f LAMBDA) AS _first_found(list_filter(a, f));
MACRO _first_found(found) AS _unless(len(found) > 0 AND found[1] IS NULL, 'find_first() found NULL', found[1]);

MACRO zip(a, b) AS CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN list_zip(a, b) END;
MACRO zip(a, b, c) AS CASE WHEN a IS NOT NULL AND b IS NOT NULL AND c IS NOT NULL THEN list_zip(a, b, c) END;
MACRO zip_with(a, b, f LAMBDA) AS list_transform(zip(a, b), lambda pair: f(pair[1], pair[2]));

MACRO array_max(a) AS CASE WHEN NOT _has_null(a) THEN list_max(a) END;
MACRO array_min(a) AS CASE WHEN NOT _has_null(a) THEN list_min(a) END;
MACRO array_max_by(a, f LAMBDA) AS a[_last_greatest(list_transform(a, f))];
MACRO array_min_by(a, f LAMBDA) AS a[_first_least(list_transform(a, f))];
MACRO _last_greatest(a) AS CASE WHEN NOT _has_null(a) THEN len(a) + 1 - list_position(list_reverse(a), list_max(a)) END;
MACRO _first_least(a) AS CASE WHEN NOT _has_null(a) THEN list_position(a, list_min(a)) END;
MACRO array_sum(a) AS CASE WHEN a IS NOT NULL THEN coalesce(list_sum(a), 0) END;
MACRO array_average(a) AS list_avg(a);

MACRO array_sort_desc(a) AS list_sort(a, 'DESC', 'NULLS LAST');
MACRO array_top_n(a, n BIGINT) AS _first_n(array_sort_desc(a), n);
MACRO _first_n(a, n) AS _unless(n < 0, 'the number of elements to keep is negative', a[1:n]);
MACRO shuffle(a) AS list_transform(list_sort(list_transform(a, lambda x: {place: random(), item: x})), lambda e: e.item);

MACRO slice(a, start BIGINT, length BIGINT) AS
  _unless(a IS NOT NULL AND (start = 0 OR length < 0), 'slice() counts from 1 or -1, and its length cannot be negative',
    _slice(a, CASE WHEN start < 0 THEN len(a) + 1 + start ELSE start END, length));
MACRO _slice(a, start, length) AS
  CASE WHEN length IS NULL THEN NULL WHEN start < 1 OR start > len(a) THEN a[1:0] ELSE a[start:start - 1 + least(length, len(a))] END;
MACRO trim_array(a, n BIGINT) AS _unless(a IS NOT NULL AND n NOT BETWEEN 0 AND len(a), 'trim_array() removes from 0 to all elements', a[1:len(a) - n]);
MACRO ngrams(a, n BIGINT) AS
  _unless(n < 1, 'ngrams() needs a positive size', CASE WHEN n >= len(a) THEN [a] ELSE list_transform(range(len(a) - n + 1), lambda i: _part(a, i + 1, i + 1 + n)) END);
-- A slice in a lambda would copy the whole of a list from outside it, for each element.
MACRO _part(a, start, beyond) AS list_transform(range(start, beyond), lambda i: a[i]);

MACRO remove_nulls(a) AS list_filter(a, lambda x: x IS NOT NULL);
MACRO array_remove(a, element) AS CASE WHEN element IS NOT NULL THEN list_filter(a, lambda x: x IS DISTINCT FROM element) END;
MACRO array_union(a, b) AS CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN _distinct(list_concat(a, b)) END;
MACRO array_except(a, b) AS CASE WHEN b IS NOT NULL THEN list_filter(_distinct(a), lambda x: list_position(b, x) IS NULL) END;
MACRO arrays_overlap(a, b) AS
  CASE WHEN a IS NULL OR b IS NULL THEN NULL WHEN len(a) = 0 OR len(b) = 0 THEN false WHEN list_has_any(a, b) THEN true
    WHEN NOT (_has_null(a) OR _has_null(b)) THEN false END;
MACRO array_frequency(a) AS CASE WHEN a IS NOT NULL THEN coalesce(map_from_entries(list_transform(map_entries(list_histogram(a)), lambda e: (e.key, e.value::INTEGER))), MAP {}) END;
MACRO array_duplicates(a) AS list_transform(list_filter(_runs(_as_keys(a)), lambda run: len(run) > 1), lambda run: run[1].key);
MACRO array_has_duplicates(a) AS list_unique(a) + least(len(a) - list_count(a), 1) < len(a);

-- list_distinct would drop NULL, and lose the order.
MACRO _distinct(a) AS list_transform(_first_of_each_key(_as_keys(a)), lambda e: e.key);
MACRO _as_keys(a) AS list_transform(a, lambda x: {key: x, value: true});

-- string_agg takes only a constant separator.
MACRO array_join(a, separator VARCHAR) AS
  CASE WHEN a IS NOT NULL THEN substr(coalesce(list_aggr(list_transform(a, lambda x: separator || x::VARCHAR), 'string_agg', ''), ''), length(separator) + 1) END;
MACRO array_join(a, separator VARCHAR, for_null VARCHAR) AS
  array_join(CASE WHEN for_null IS NOT NULL THEN list_transform(a, lambda x: coalesce(x::VARCHAR, for_null)) END, separator);

MACRO approx_distinct(x) AS approx_count_distinct(x);
-- The kernel's sketch has one size. An exact count is within every error.
MACRO approx_distinct(x, standard_error DOUBLE) AS
  _unless(standard_error NOT BETWEEN 0.0040625 AND 0.26, 'approx_distinct() takes an error from 0.0040625 to 0.26', count(DISTINCT x));
MACRO approx_percentile(x, fraction) AS approx_quantile(x, replace_type(fraction, NULL::DOUBLE, NULL::FLOAT));
MACRO approx_most_frequent(buckets BIGINT, x, capacity BIGINT) AS _most_frequent(histogram(x), buckets, capacity);
MACRO _most_frequent(counts, buckets, capacity) AS _unless(buckets < 2 OR capacity < 1, 'approx_most_frequent() needs at least 2 buckets, and a positive capacity',
  transform_values(map_top_n(counts, buckets), lambda k, n: n::BIGINT));

MACRO every(x) AS bool_and(x);
MACRO bitwise_and_agg(x BIGINT) AS bit_and(x);
MACRO bitwise_or_agg(x BIGINT) AS bit_or(x);
MACRO bitwise_xor_agg(x BIGINT) AS bit_xor(x);

MACRO set_agg(x) AS list(DISTINCT x);
MACRO set_union(a) AS _distinct(flatten(list(a)));

MACRO map_agg(k, v) AS map_from_entries(_first_of_each_key(_unless_empty(_keyed(list({key: k, value: v})))));
MACRO multimap_agg(k, v) AS _grouped(_unless_empty(_keyed(list({key: k, value: v}))));
MACRO map_union(m) AS map_from_entries(_first_of_each_key(_all_entries(list(m))));
MACRO map_union_sum(m) AS transform_values(_grouped(_all_entries(list(m))), lambda k, v: cast_to_type(array_sum(v), v[1]));

MACRO _keyed(entries) AS list_filter(entries, lambda e: e.key IS NOT NULL);
MACRO _unless_empty(a) AS CASE WHEN len(a) > 0 THEN a END;
MACRO _all_entries(maps) AS flatten(list_transform(_unless_empty(remove_nulls(maps)), lambda m: map_entries(m)));

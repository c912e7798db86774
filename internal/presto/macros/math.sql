MACRO e() AS exp(1);
MACRO infinity() AS 'infinity'::DOUBLE;
MACRO nan() AS 'nan'::DOUBLE;
MACRO is_finite(x DOUBLE) AS isfinite(x);
MACRO is_infinite(x DOUBLE) AS isinf(x);
MACRO is_nan(x DOUBLE) AS isnan(x);

MACRO rand() AS random();
MACRO rand(bound) AS random(bound);
OVERLOAD random(bound) AS _unless(bound <= 0, 'the bound of random() must be positive', cast_to_type(floor(random() * bound), bound));

MACRO truncate(x) AS trunc(x);
-- A DOUBLE is cut as it is written: 0.29 is slightly less, which trunc makes 0.28.
MACRO truncate(x, digits) AS CASE WHEN round(x, digits) = x THEN x ELSE trunc(x, digits) END;

MACRO from_base(s VARCHAR, radix BIGINT) AS _from_digits(
  list_transform(string_split(upper(regexp_replace(s, '^[-+]', '')), ''), lambda c: CASE WHEN c <> '' THEN instr('0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ', c) ELSE 0 END - 1),
  CASE WHEN s[1] = '-' THEN -1 ELSE 1 END, radix);
MACRO _from_digits(digits, sign, radix) AS
  _unless(radix NOT BETWEEN 2 AND 36 OR list_min(digits) < 0 OR list_max(digits) >= radix, 'from_base() takes a radix from 2 to 36, and digits below it',
    list_reduce(digits, lambda n, digit: n * radix + sign * digit, 0::BIGINT));

MACRO width_bucket(x DOUBLE, bound1 DOUBLE, bound2 DOUBLE, n BIGINT) AS
  _unless(n < 1 OR isnan(x) OR NOT isfinite(bound1) OR NOT isfinite(bound2) OR bound1 = bound2, 'width_bucket() takes a number, two different finite bounds and a positive count',
    CASE WHEN x + bound1 + bound2 + n IS NULL THEN NULL WHEN bound1 < bound2 THEN _bucket(x, bound1, bound2, n) ELSE n + 1 - _bucket(x, bound2, bound1, n) END);
MACRO _bucket(x, low, high, n) AS CASE WHEN x < low THEN 0 WHEN x >= high THEN n + 1 ELSE floor(n * (x - low) / (high - low) + 1)::BIGINT END;
MACRO width_bucket(x DOUBLE, bins) AS
  _unless(len(bins) = 0 OR isnan(x) OR bins <> list_sort(bins) OR _has_null(bins), 'width_bucket() takes a number and bins in ascending order',
    CASE WHEN x IS NOT NULL THEN len(list_filter(bins, lambda bin: bin <= x)) END);

MACRO day_of_month(t) AS day(t);
MACRO day_of_week(t) AS isodow(t);
MACRO dow(t) AS day_of_week(t);
MACRO day_of_year(t) AS dayofyear(t);
MACRO doy(t) AS day_of_year(t);
MACRO week_of_year(t) AS week(t);
MACRO year_of_week(t) AS isoyear(t);
MACRO yow(t) AS year_of_week(t);
MACRO last_day_of_month(t) AS last_day(t);

OVERLOAD date_add(unit VARCHAR, amount BIGINT, t) AS cast_to_type(t + _units(lower(unit), amount, typeof(t)), t);
MACRO _units(unit, n, type) AS
  _unless(NOT (type <> 'DATE' AND unit IN ('millisecond', 'second', 'minute', 'hour') OR type <> 'TIME' AND unit IN ('day', 'week', 'month', 'quarter', 'year')),
    'date_add() has no unit ' || unit || ' for a ' || type,
    CASE unit WHEN 'millisecond' THEN to_microseconds(n * 1000) WHEN 'second' THEN to_microseconds(n * 1000000) WHEN 'minute' THEN to_minutes(n)
      WHEN 'hour' THEN to_hours(n) WHEN 'day' THEN to_days(n) WHEN 'week' THEN to_weeks(n) WHEN 'month' THEN to_months(n)
      WHEN 'quarter' THEN to_quarters(n) WHEN 'year' THEN to_years(n) END);

MACRO from_unixtime(seconds DOUBLE) AS make_timestamptz(_rounded(seconds * 1000) * 1000)::TIMESTAMP;
MACRO to_unixtime(t TIMESTAMPTZ) AS epoch_us(t) / 1e6;
-- Java rounds halves upward, also below zero.
MACRO _rounded(x) AS floor(x + 0.5)::BIGINT;

MACRO parse_duration(s VARCHAR) AS _duration(regexp_extract(s, '^\s*(\d+(?:\.\d+)?)\s*(ns|us|ms|s|m|h|d)\s*$', ['amount', 'unit']));
MACRO _duration(d) AS _unless(d.unit = '', 'parse_duration() takes a number and one of ns, us, ms, s, m, h and d',
  to_microseconds(1000 * _rounded(d.amount::DOUBLE * MAP {'ns': 1e-6, 'us': 1e-3, 'ms': 1e0, 's': 1e3, 'm': 6e4, 'h': 36e5, 'd': 864e5}[d.unit])));

MACRO date_format(t TIMESTAMP, format MYSQL_PRINTER) AS format(t);
MACRO format_datetime(t, format JODA_PRINTER) AS format(t);
MACRO to_iso8601(t) AS CASE WHEN typeof(t) = 'DATE' THEN strftime(t, '%Y-%m-%d')
  ELSE strftime(t, '%Y-%m-%dT%H:%M:%S.%g') || replace(_offset(t, ':'), '+00:00', 'Z') END;
MACRO _offset(t TIMESTAMPTZ, separator) AS _hours_and_minutes(timezone(t) // 60, separator);
MACRO _hours_and_minutes(minutes, separator) AS
  printf('%s%02d%s%02d', CASE WHEN minutes < 0 THEN '-' ELSE '+' END, abs(minutes) // 60, separator, abs(minutes) % 60);

-- strptime has other defaults and another century, and passes over spaces. So a
-- format is made a regular expression, and these put its fields together.
MACRO date_parse(s VARCHAR, format MYSQL_READER) AS _local_time(format(s));
MACRO parse_datetime(s VARCHAR, format JODA_READER) AS _instant(format(s));
MACRO from_iso8601_date(s VARCHAR) AS _local_time(_iso8601(s, '()()()()()'))::DATE;
MACRO from_iso8601_timestamp(s VARCHAR) AS
  _instant(_iso8601(s, '(?:T(\d\d)(?::(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?)?(Z|[-+]\d\d(?::?\d\d)?)?)?'));
MACRO _iso8601(s, time_pattern) AS struct_insert(
  regexp_extract(s, '(?i)^((\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?' || time_pattern || ')$', ['whole', 'year', 'month', 'day', 'hour', 'minute', 'second', 'fraction', 'zone']),
  text := s, short_year := '', month_name := '', clock_hour := '', half_day := '', weekday := '');

MACRO _instant(f) AS CASE WHEN f.zone = '' THEN _local_time(f)::TIMESTAMPTZ
  ELSE make_timestamptz(epoch_us(_local_time(f)) - _zone_minutes(rpad(replace(f.zone, ':', ''), 5, '0')) * 60000000) END;
MACRO _zone_minutes(zone) AS _unless(zone[2:3] > '23' OR zone[4:5] > '59', 'there is no time zone ' || zone,
  CASE WHEN zone[1] = '-' THEN -1 ELSE 1 END * (zone[2:3]::BIGINT * 60 + zone[4:5]::BIGINT));
MACRO _local_time(f) AS _unless(
  f.whole = '' OR _or(f.hour, 0) > 23 OR _or(f.clock_hour, 1) NOT BETWEEN 1 AND 12 OR _or(f.minute, 0) > 59 OR _or(f.second, 0) > 59,
  '"' || f.text || '" is not a time in the format given',
  CASE WHEN f.text IS NOT NULL THEN _on_weekday(_day(f), f.weekday) + make_time(
    _or(f.hour, _or(f.clock_hour, 0) % 12 + CASE WHEN upper(f.half_day) = 'PM' THEN 12 ELSE 0 END),
    _or(f.minute, 0), _or(f.second, 0) + rpad(f.fraction, 3, '0')::INTEGER / 1000) END);
MACRO _day(f) AS make_date(
  _or(f.year, 1970 + (_or(f.short_year, 70) + 30) % 100),
  _or(f.month, (instr('janfebmaraprmayjunjulaugsepoctnovdec', lower(f.month_name[1:3])) + 2) // 3),
  _or(f.day, 1));
MACRO _on_weekday(day, weekday) AS _unless(NOT starts_with(lower(dayname(day)), lower(weekday)), day || ' is not a ' || weekday, day);
MACRO _or(digits, otherwise) AS coalesce(TRY_CAST(digits AS INTEGER), otherwise);

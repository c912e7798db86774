-- The elements are integers or dates, to both of which an integer can be added.
MACRO sequence(start, stop) AS _count_from(_wide(start, stop), CASE WHEN start <= stop THEN 1 ELSE -1 END, abs(_wide(stop, start) - start));
MACRO _count_from(start, direction, steps) AS
  list_transform(range(_unless(steps >= 10000, 'sequence() makes at most 10000 elements', steps + 1)), lambda i: start + (i * direction)::INTEGER);

-- Each element is counted from the start, so that a short month does not move those after it.
MACRO sequence(start, stop, step) AS
  _unless(step = step * 0 OR start <> stop AND (start < stop) <> (step > step * 0), 'the step of sequence() must lead from its start to its stop',
    _at_most_10000(_up_to(list_transform(range(_enough_steps(_measure(stop) - _measure(start), _measure(step))), lambda i: start + step * i), _wide(start, stop), stop)));
-- A month is measured as 30 days, and a day as 24 hours, so this errs high.
MACRO _enough_steps(distance, step) AS CASE WHEN distance / step > 10400 THEN 10400 ELSE floor(distance / step * 1.03)::BIGINT + 2 END;
MACRO _measure(x) AS
  CASE WHEN typeof(x) = 'INTERVAL' THEN epoch(TRY_CAST(x AS INTERVAL)) ELSE coalesce(TRY_CAST(x AS DOUBLE), epoch(TRY_CAST(x AS TIMESTAMP))) END;
-- A DATE plus an INTERVAL is a TIMESTAMP, and has to be made a DATE again.
MACRO _up_to(candidates, start, stop) AS
  list_transform(list_filter(candidates, lambda x: x BETWEEN least(start, stop) AND greatest(start, stop)),
    lambda x: _unless(cast_to_type(x, start) <> x, 'a sequence() of dates takes steps of whole days', cast_to_type(x, start)));
MACRO _at_most_10000(a) AS _unless(len(a) > 10000, 'sequence() makes at most 10000 elements', a);

-- This is x in the type that also holds the other.
MACRO _wide(x, other) AS CASE WHEN true THEN x ELSE other END;

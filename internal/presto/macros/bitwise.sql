MACRO bitwise_and(a BIGINT, b BIGINT) AS a & b;
MACRO bitwise_or(a BIGINT, b BIGINT) AS a | b;
MACRO bitwise_xor(a BIGINT, b BIGINT) AS xor(a, b);
MACRO bitwise_not(x BIGINT) AS ~x;
OVERLOAD bit_count(x BIGINT, bits BIGINT) AS
  _unless(_signed(_low_bits(x, bits), bits) <> x, 'the number given to bit_count() does not fit in its bits', bit_count(_low_bits(x, bits))::BIGINT);

-- These shift within the width of their argument's type.
MACRO bitwise_left_shift(x, shift BIGINT) AS cast_to_type(_signed(_left(x, _up_to_64(shift), _width(x)), _width(x)), x);
MACRO bitwise_right_shift(x, shift BIGINT) AS cast_to_type(_signed(_low_bits(x, _width(x)) >> _up_to_64(shift), _width(x)), x);
MACRO bitwise_right_shift_arithmetic(x, shift BIGINT) AS cast_to_type(x::HUGEINT >> _up_to_64(shift), x);
MACRO _up_to_64(shift) AS CASE WHEN _shift(shift) > 64 THEN 64 ELSE shift END;
MACRO _width(x) AS _unless(x IS NOT NULL AND typeof(x) NOT IN ('TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT'), 'only signed integers of up to 64 bits can be shifted',
  CASE typeof(x) WHEN 'TINYINT' THEN 8 WHEN 'SMALLINT' THEN 16 WHEN 'INTEGER' THEN 32 ELSE 64 END);

-- These, as Java does, take a shift modulo 64.
MACRO bitwise_shift_left(x BIGINT, shift BIGINT, bits BIGINT) AS _signed(_left(x, _modulo_64(shift), bits), 64)::BIGINT;
MACRO bitwise_logical_shift_right(x BIGINT, shift BIGINT, bits BIGINT) AS _signed(_low_bits(x, bits) >> _modulo_64(shift), 64)::BIGINT;
MACRO bitwise_arithmetic_shift_right(x BIGINT, shift BIGINT) AS x >> _modulo_64(shift);
MACRO _modulo_64(shift) AS _shift(shift) % 64;
MACRO _shift(shift) AS _unless(shift < 0, 'the shift is negative', shift);

-- The kernel's << refuses a negative number and one that overflows, so all is done in 128 bits.
MACRO _left(x, shift, bits) AS _low_bits(x::HUGEINT * (1::HUGEINT << shift), bits);
MACRO _low_bits(x, bits) AS x::HUGEINT & ((1::HUGEINT << _unless(bits NOT BETWEEN 2 AND 64, 'the number of bits must be from 2 to 64', bits)) - 1);
MACRO _signed(x, bits) AS x - ((x >> (bits - 1)) << bits);

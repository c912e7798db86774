-- Addresses and prefixes are text. In between, an address is a 128-bit number,
-- one of IPv4 lies in ::ffff:0:0/96, and a range is its first and last number.
MACRO ip_prefix(address VARCHAR, bits BIGINT) AS _prefix_text(_ip_number(address), bits);
MACRO _prefix_text(n, bits) AS _ip_text(n & ~_host_mask(n, bits)) || '/' || bits;
MACRO ip_subnet_min(prefix VARCHAR) AS _ip_text(_prefix_range(prefix)[1]);
MACRO ip_subnet_max(prefix VARCHAR) AS _ip_text(_prefix_range(prefix)[2]);
MACRO ip_subnet_range(prefix VARCHAR) AS list_transform(_prefix_range(prefix), lambda n: _ip_text(n));
MACRO is_subnet_of(prefix VARCHAR, member VARCHAR) AS _covers(_prefix_range(prefix), _ip_range(string_split(member, '/')));
MACRO _covers(whole, part) AS whole[1] <= part[1] AND part[2] <= whole[2];

MACRO _prefix_range(prefix) AS _ip_range(string_split(_unless(NOT contains(prefix, '/'), prefix || ' is not a prefix such as 10.0.0.0/8', prefix), '/'));
MACRO _ip_range(parts) AS _bounds(_ip_number(parts[1]),
  _unless(len(parts) > 2 OR NOT regexp_full_match(parts[2], '\d+'), 'the length of a prefix must be a number', parts[2]::BIGINT));
MACRO _bounds(n, bits) AS CASE WHEN n IS NULL THEN NULL WHEN bits IS NULL THEN [n, n] ELSE [n & ~_host_mask(n, bits), n | _host_mask(n, bits)] END;
MACRO _host_mask(n, bits) AS _unless(n IS NOT NULL AND bits NOT BETWEEN 0 AND CASE WHEN _is_ipv4(n) THEN 32 ELSE 128 END, 'a prefix has 0 to 32 bits in IPv4, and 0 to 128 in IPv6',
  ~0::UHUGEINT >> (bits + CASE WHEN _is_ipv4(n) THEN 96 ELSE 0 END)::UHUGEINT);
MACRO _is_ipv4(n) AS n >> 32::UHUGEINT = 65535;

MACRO _ip_number(address) AS _from_groups(address, _groups(string_split(_without_dots(CASE WHEN contains(address, ':') THEN address ELSE '::ffff:' || address END), '::')));
MACRO _without_dots(address) AS _octets_in_hex(address, regexp_extract(address,
  '^(.*:)(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)$', ['head', 'a', 'b', 'c', 'd']));
MACRO _octets_in_hex(address, o) AS
  CASE WHEN o.head = '' THEN address ELSE printf('%s%02x%02x:%02x%02x', o.head, o.a::INTEGER, o.b::INTEGER, o.c::INTEGER, o.d::INTEGER) END;
-- The halves are those around a ::, which stands for at least one group.
MACRO _groups(halves) AS CASE len(halves) WHEN 1 THEN string_split(halves[1], ':')
  WHEN 2 THEN _with_zeros(_colon_split(halves[1]), _colon_split(halves[2])) ELSE [] END;
MACRO _colon_split(half) AS CASE WHEN half = '' THEN [] ELSE string_split(half, ':') END;
MACRO _with_zeros(head, tail) AS list_concat(head, repeat(['0'], greatest(8 - len(head) - len(tail), 1)), tail);
MACRO _from_groups(address, groups) AS CASE WHEN address IS NOT NULL THEN _unless(
  NOT regexp_matches(address, '[.:]') OR NOT regexp_full_match(array_to_string(groups, ':'), '[[:xdigit:]]{1,4}(:[[:xdigit:]]{1,4}){7}') OR len(groups) <> 8,
  '"' || address || '" is not an IP address',
  unhex(array_to_string(list_transform(groups, lambda g: lpad(g, 4, '0')), ''))::BIT::UHUGEINT) END;

MACRO _ip_text(n) AS CASE WHEN _is_ipv4(n) THEN printf('%d.%d.%d.%d', _octet(n, 24), _octet(n, 16), _octet(n, 8), _octet(n, 0))
  ELSE _shortened(regexp_replace(lower(lpad(hex(n), 32, '0')), '(?:000(.)|00(..)|0(...)|(....))', ':\1\2\3\4', 'g') || ':') END;
MACRO _octet(n, shift) AS ((n >> shift::UHUGEINT) & 255::UHUGEINT)::INTEGER;
-- The first of the longest runs of two or more zeros becomes ::. The text comes with a colon at each end.
MACRO _shortened(text) AS regexp_replace(
  replace_first(text, coalesce(list_max(regexp_extract_all(text, '(?::0){2,}:')), '::'), '::'), '^:([^:])|([^:]):$', '\1\2', 'g');

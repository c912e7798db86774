MACRO to_utf8(s VARCHAR) AS encode(s);
MACRO from_utf8(b BLOB) AS decode(b);

MACRO to_base64url(b BLOB) AS translate(to_base64(b), '+/', '-_');
MACRO from_base64url(s VARCHAR) AS _unless(regexp_matches(s, '[+/]'), 'from_base64url() takes - and _ in place of + and /',
  from_base64(translate(s, '-_', '+/') || repeat('=', 3 - (length(s) + 3) % 4)));

MACRO to_big_endian_32(n INTEGER) AS n::BIT::BLOB;
MACRO to_big_endian_64(n BIGINT) AS n::BIT::BLOB;
MACRO from_big_endian_32(b BLOB) AS _unless(octet_length(b) <> 4, 'from_big_endian_32() takes 4 bytes', b::BIT::INTEGER);
MACRO from_big_endian_64(b BLOB) AS _unless(octet_length(b) <> 8, 'from_big_endian_64() takes 8 bytes', b::BIT::BIGINT);

MACRO hmac_md5(b BLOB, key BLOB) AS _hmac(b, key, lambda x: md5(x));
MACRO hmac_sha1(b BLOB, key BLOB) AS _hmac(b, key, lambda x: sha1(x));
MACRO hmac_sha256(b BLOB, key BLOB) AS _hmac(b, key, lambda x: sha256(x));
-- This is RFC 2104, for digests that work on blocks of 64 bytes.
MACRO _hmac(b, key, digest LAMBDA) AS
  _hmac_rounds(b, unhex(rpad(CASE WHEN octet_length(key) > 64 THEN digest(key) ELSE hex(key) END, 128, '0'))::BIT, digest);
MACRO _hmac_rounds(b, block, digest LAMBDA) AS unhex(digest(_masked(block, '5c') || unhex(digest(_masked(block, '36') || b))));
MACRO _masked(block, byte) AS xor(block, unhex(repeat(byte, 64))::BIT)::BLOB;

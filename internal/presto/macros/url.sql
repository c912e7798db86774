MACRO url_extract_protocol(url VARCHAR) AS _url(url).scheme;
MACRO url_extract_host(url VARCHAR) AS _server(_url(url).authority).host;
MACRO url_extract_port(url VARCHAR) AS TRY_CAST(_server(_url(url).authority).port AS BIGINT);
MACRO url_extract_path(url VARCHAR) AS url_decode(_url(url).path);
MACRO url_extract_query(url VARCHAR) AS url_decode(_url(url).query);
MACRO url_extract_fragment(url VARCHAR) AS url_decode(_url(url).fragment);
-- Presto decodes the query before it splits it.
MACRO url_extract_parameter(url VARCHAR, name VARCHAR) AS _parameter(url_extract_query(url), name);
MACRO _parameter(query, name) AS
  substr(list_filter(string_split(query, '&'), lambda pair: query <> '' AND string_split(pair, '=')[1] = name)[1], length(name) + 2);

-- The parts of a URL as java.net.URI finds them, or NULL where that would fail.
MACRO _url(url) AS CASE
  -- A character that no URL has, or a broken escape.
  WHEN regexp_matches(url, '[\x00-\x20\x7f-\x9f\pZ"<>\\^`{|}]|%(?:$|[^[:xdigit:]]|.$|.[^[:xdigit:]])|#.*#') THEN NULL
  -- A scheme that is malformed or has nothing after it, or nothing after //.
  WHEN regexp_matches(url, '^[^/?#]*:') AND NOT regexp_matches(url, '^[A-Za-z][A-Za-z0-9+.-]*:[^#]') OR regexp_matches(url, '^(?:[^:/?#]+:)?//$') THEN NULL
  -- One such as mailto:x has no host, path or query.
  WHEN regexp_matches(url, '^[^:/?#]+:[^/]') THEN regexp_extract(url, '^([^:]+):[^#]*()()()#?(.*)', ['scheme', 'authority', 'path', 'query', 'fragment'])
  -- Before the query, brackets may only be around an IPv6 host.
  WHEN regexp_matches(regexp_replace(url, '^((?:[^:/?#]+:)?//(?:[^/?#@]*@)?)'
    || '\[(?:[[:xdigit:]]{1,4}(?::[[:xdigit:]]{1,4}){7}|[[:xdigit:]:]*::[[:xdigit:]:.]*)\](:\d{0,9})?([/?#]|$)', '\1\3'), '^[^?#]*[\[\]]') THEN NULL
  ELSE regexp_extract(url, '^(?:([^:/?#]+):)?(?://([^/?#]*))?([^?#]*)\??([^#]*)#?(.*)', ['scheme', 'authority', 'path', 'query', 'fragment']) END;

-- Both parts are empty unless the host is an address or a well-formed name, which has no _ for one.
MACRO _server(authority) AS regexp_extract(authority,
  '^(?:[^@]*@)?(\[.*\]|(?:(?:25[0-5]|2[0-4]\d|[01]?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|[01]?\d?\d)'
  || '|(?:(?:[[:alnum:]](?:[[:alnum:]-]*[[:alnum:]])?\.)+[[:alpha:]]|[[:alnum:]])(?:[[:alnum:]-]*[[:alnum:]])?\.?)(?::(\d{0,9}))?$', ['host', 'port']);

CREATE TYPE shop.address (city text, zip int);
CREATE TABLE shop."Types" (
  k int PRIMARY KEY, "as cii" ascii, bigint bigint, blob blob, boolean boolean, date date, decimal decimal, double double,
  duration duration, float float, inet inet, list list<text>, map map<text, frozen<list<int>>>, set_ set<uuid>, smallint smallint,
  text text, time time, timestamp timestamp, timeuuid timeuuid, tinyint tinyint, tuple tuple<int, text>, udt address,
  varint varint, vector vector<float, 2>);
INSERT INTO shop."Types" (k, "as cii", bigint, blob, boolean, date, decimal, double, duration, float, inet, list, map, set_,
  smallint, text, time, timestamp, timeuuid, tinyint, tuple, udt, varint, vector)
VALUES (1, 'a"b', -9223372036854775808, 0x00ff, true, '1969-12-31', 1.50, -2.5, 1mo2d3ns, 0.25, '2001:db8::1', ['b', 'a'],
  {'x': [1, 2], 'y': []}, {00112233-4455-4677-8899-aabbccddeeff}, -300, 'é日本', '01:02:03.000000004',
  '2026-01-05 00:00:00.487+0000', 00000000-0000-1000-8000-000000000001, -7, (1, null), {city: 'Oslo'},
  123456789012345678901234567890, [1.5, -2]);
INSERT INTO shop."Types" (k, text, blob, bigint, list) VALUES (2, '', 0x, blobAsBigint(0x), []);

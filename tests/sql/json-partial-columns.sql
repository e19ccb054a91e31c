-- Expect: each partial update lands in its own column, whichever others the image leaves out.
-- Only: mysql
CREATE TABLE t (id INT PRIMARY KEY, a JSON, b JSON, c JSON);
INSERT INTO t VALUES (1,'{"k": 1}','[1, "a long string, to leave room", 3]','{"x": "a long string, to leave room", "y": 2}');
SET SESSION binlog_row_value_options='PARTIAL_JSON', binlog_row_image='MINIMAL';
UPDATE t SET c=JSON_SET(c,'$.x',DATE'2031-02-03','$.y',3);
UPDATE t SET a='[]', b=JSON_REMOVE(b,'$[0]');

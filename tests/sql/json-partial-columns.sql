-- Expect: each partial update lands in its own column, whichever others the image leaves out.
-- Only: mysql
CREATE TABLE t (id INT PRIMARY KEY, a JSON, b JSON, c JSON);
INSERT INTO t VALUES (1,'{"k": 1}','[1, "a long string, to leave room", 3]','{"x": "a long string, to leave room", "y": 2}');
SET SESSION binlog_row_value_options='PARTIAL_JSON', binlog_row_image='MINIMAL';
UPDATE t SET c=JSON_SET(c,'$.x',DATE'2031-02-03','$.y',3);
UPDATE t SET a='[]', b=JSON_REMOVE(b,'$[0]');
-- > insert t {"id":1,"a":"{\"k\": 1}","b":"[1, \"a long string, to leave room\", 3]","c":"{\"x\": \"a long string, to leave room\", \"y\": 2}"}
-- > update t {"id":1} {"c":{"tag":"json-diff","changes":[{"op":"replace","path":"$.x","value":{"tag":"json","text":"\"2031-02-03\"","types":[{"path":"$","type":"date"}]}},{"op":"replace","path":"$.y","value":"3"}]}}
-- > update t {"id":1} {"a":"[]","b":{"tag":"json-diff","changes":[{"op":"remove","path":"$[0]"}]}}

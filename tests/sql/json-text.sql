-- Expect: the text that MySQL prints, and the types that it does not show.
-- Only: mysql
CREATE TABLE t (id INT PRIMARY KEY, j JSON);
INSERT INTO t VALUES (1,'[1e14, 1e15, 1234567890123456.5, 1e-15, 1e-16, -0.0, 1.5e300, 0.1]'),
 (2,'{"b": -32768, "aa": [2147483647, -2147483649, 4294967295, true, false, null], "": {}}'),
 (3,JSON_ARRAY(CONCAT('\b',CHAR(12 USING ascii),CHAR(1 USING ascii),'\\u0008"é'))), (4,'"s"'), (5,'7'),
 (6,JSON_OBJECT('a b',JSON_ARRAY(1.5,CAST(2 AS DECIMAL),1.50),'d',DATE'2031-02-03','t',TIME'-30:00:00.5')),
 (7,JSON_ARRAY(X'00FF')), (8,CAST(1.25 AS JSON));
-- > insert t {"id":1,"j":"[100000000000000.0, 1e15, 1234567890123456.5, 0.000000000000001, 1e-16, -0.0, 1.5e300, 0.1]"}
-- > insert t {"id":2,"j":"{\"\": {}, \"b\": -32768, \"aa\": [2147483647, -2147483649, 4294967295, true, false, null]}"}
-- > insert t {"id":3,"j":"[\"\\b\\f\\u0001\\\\u0008\\\"é\"]"}
-- > insert t {"id":4,"j":"\"s\""}
-- > insert t {"id":5,"j":"7"}
-- > insert t {"id":6,"j":{"tag":"json","text":"{\"d\": \"2031-02-03\", \"t\": \"-30:00:00.500000\", \"a b\": [1.5, 2, 1.50]}","types":[{"path":"$.d","type":"date"},{"path":"$.t","type":"time"},{"path":"$.\"a b\"[0]","type":"decimal"},{"path":"$.\"a b\"[1]","type":"decimal"}]}}
-- > insert t {"id":7,"j":{"tag":"json","text":"[\"base64:type15:AP8=\"]","types":[{"path":"$[0]","type":"opaque"}]}}
-- > insert t {"id":8,"j":{"tag":"json","text":"1.25","types":[{"path":"$","type":"decimal"}]}}

-- Expect: the text that MySQL prints, and the types that it does not show.
-- Only: mysql
CREATE TABLE t (id INT PRIMARY KEY, j JSON);
INSERT INTO t VALUES (1,'[1e14, 1e15, 1234567890123456.5, 1e-15, 1e-16, -0.0, 1.5e300, 0.1]'),
 (2,'{"b": -32768, "aa": [2147483647, -2147483649, 4294967295, true, false, null], "": {}}'),
 (3,JSON_ARRAY(CONCAT('\b',CHAR(12 USING ascii),CHAR(1 USING ascii),'\\u0008"é'))), (4,'"s"'), (5,'7'),
 (6,JSON_OBJECT('a b',JSON_ARRAY(1.5,CAST(2 AS DECIMAL),1.50),'d',DATE'2031-02-03','t',TIME'-838:00:00.5')),
 (7,JSON_ARRAY(X'00FF')), (8,CAST(1.25 AS JSON));

-- Expect: a VECTOR's floats, and the character set of the column after it.
-- Only: mysql-9
CREATE TABLE t (id INT PRIMARY KEY, v VECTOR(3), g POINT SRID 4326, s VARCHAR(3) CHARACTER SET latin1);
INSERT INTO t VALUES (1,STRING_TO_VECTOR('[1,-2.5,0]'),ST_GeomFromText('POINT(1 2)',4326),'é');
-- > insert t {"id":1,"v":"AACAPwAAIMAAAAAA","g":"5hAAAAEBAAAAAAAAAAAAAEAAAAAAAADwPw==","s":"é"}

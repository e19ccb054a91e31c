-- Expect: BINARY keeps the zeros and spaces at its end, CHAR loses its padding, and VARCHAR keeps its spaces.
CREATE TABLE t (k BINARY(4) PRIMARY KEY, b BINARY(255), v VARBINARY(300), c CHAR(4), w CHAR(4) CHARACTER SET utf32,
  s VARCHAR(4), z CHAR(0), b7 BIT(7), b9 BIT(9), b54 BIT(54));
INSERT INTO t VALUES (X'61',NULL,X'0000','a  ','a ',' a ','',127,257,9007199254740993), (X'612020',NULL,X'','','','',NULL,0,1,9007199254740992);
UPDATE t SET b7=1 WHERE k=X'61000000';
-- > insert t {"k":"YQAAAA==","b":null,"v":"AAA=","c":"a","w":"a","s":" a ","z":"","b7":127,"b9":257,"b54":"9007199254740993"}
-- > insert t {"k":"YSAgAA==","b":null,"v":"","c":"","w":"","s":"","z":null,"b7":0,"b9":1,"b54":9007199254740992}
-- > update t {"k":"YQAAAA==","b":null,"v":"AAA=","c":"a","w":"a","s":" a ","z":"","b7":127,"b9":257,"b54":"9007199254740993"} {"k":"YQAAAA==","b":null,"v":"AAA=","c":"a","w":"a","s":" a ","z":"","b7":1,"b9":257,"b54":"9007199254740993"}

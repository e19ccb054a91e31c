-- Expect: UUID and INET values are their bytes, and COMPRESSED columns are expanded.
-- Only: mariadb
CREATE TABLE t (u UUID PRIMARY KEY, a INET6, b INET4, g POINT, v VARCHAR(255) CHARACTER SET latin1 COMPRESSED, x BLOB COMPRESSED);
INSERT INTO t VALUES ('6ccd780c-baba-1026-9564-5b8c656024db','2001:db8::','10.0.0.0',POINT(1,2),REPEAT('é',120),''),
  ('123e4567-e89b-42d3-a456-426614170000','::','0.0.0.0',NULL,'short',NULL);
SET SESSION column_compression_zlib_wrap=ON;
UPDATE t SET v=REPEAT('z',101) WHERE v='short';
-- > insert t {"u":"bM14DLq6ECaVZFuMZWAk2w==","a":"IAENuAAAAAAAAAAAAAAAAA==","b":"CgAAAA==","g":"AAAAAAEBAAAAAAAAAAAA8D8AAAAAAAAAQA==","v":"éééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé","x":""}
-- > insert t {"u":"Ej5FZ+ibQtOkVkJmFBcAAA==","a":"AAAAAAAAAAAAAAAAAAAAAA==","b":"AAAAAA==","g":null,"v":"short","x":null}
-- > update t {"u":"Ej5FZ+ibQtOkVkJmFBcAAA==","a":"AAAAAAAAAAAAAAAAAAAAAA==","b":"AAAAAA==","g":null,"v":"short","x":null} {"u":"Ej5FZ+ibQtOkVkJmFBcAAA==","a":"AAAAAAAAAAAAAAAAAAAAAA==","b":"AAAAAA==","g":null,"v":"zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz","x":null}

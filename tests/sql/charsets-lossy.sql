-- Expect: bytes that have no character, or share one with other bytes, travel as bytes.
SET SESSION sql_mode='';
CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(4) CHARACTER SET cp1250, j VARCHAR(4) CHARACTER SET cp932,
  u VARCHAR(4) CHARACTER SET ucs2, s VARCHAR(4) CHARACTER SET swe7, m TINYTEXT CHARACTER SET utf8mb3);
INSERT INTO t VALUES (1,_cp1250 X'81',_cp932 X'8790',_ucs2 X'D800',_swe7 X'7B','\0'), (2,'ř','≒','ab','a','€');
-- > insert t {"id":1,"a":{"tag":"bytes","base64":"gQ=="},"j":{"tag":"bytes","base64":"h5A="},"u":{"tag":"bytes","base64":"2AA="},"s":"ä","m":"\u0000"}
-- > insert t {"id":2,"a":"ř","j":"≒","u":"ab","s":"a","m":"€"}

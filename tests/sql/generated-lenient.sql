-- Expect: what a source without strict mode computed from unfit values is computed again.
SET sql_mode='';
CREATE TABLE t (id INT PRIMARY KEY, a INT, q INT AS (10/a) STORED, s VARCHAR(9), n INT AS (s+0) STORED);
INSERT INTO t (id,a,s) VALUES (1,0,'abcdef'),(2,3,'12'); UPDATE t SET a=a*2;

-- Expect: rows move between partitions, and leave with theirs.
CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (10), PARTITION b VALUES LESS THAN (20));
INSERT INTO t VALUES (1),(2),(11); UPDATE t SET id=12 WHERE id=2;
ALTER TABLE t DROP PARTITION a;
-- > insert t {"id":1}
-- > insert t {"id":2}
-- > insert t {"id":11}
-- > update t {"id":2} {"id":12}

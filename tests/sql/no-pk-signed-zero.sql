-- Expect: of two zeros that SQL takes for equal, the same one goes as on the source.
CREATE TABLE t (d DOUBLE, n INT);
INSERT INTO t VALUES (0e0,1),(-0e0,1),(-0e0,2),(0e0,2);
DELETE FROM t WHERE ATAN2(d,-1) < 0 AND n = 1;
DELETE FROM t WHERE ATAN2(d,-1) > 0 AND n = 2;

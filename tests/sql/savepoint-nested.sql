-- Expect: savepoints that nest, repeat a name, or come before any change.
-- Only: mariadb mysql-8
CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE m (id INT PRIMARY KEY) ENGINE=MyISAM;
BEGIN; SAVEPOINT first; INSERT INTO t VALUES (1); INSERT INTO m VALUES (1); ROLLBACK TO first;
INSERT INTO t VALUES (2); SAVEPOINT a; INSERT INTO t VALUES (3); SAVEPOINT `b``c`; INSERT INTO t VALUES (4);
ROLLBACK TO `B``C`; INSERT INTO t VALUES (5); ROLLBACK TO a; INSERT INTO t VALUES (6);
SAVEPOINT a; INSERT INTO t VALUES (7); ROLLBACK TO a; RELEASE SAVEPOINT a; INSERT INTO t VALUES (8); COMMIT;
-- > insert m {"id":1}
-- > insert t {"id":2}
-- > insert t {"id":6}
-- > insert t {"id":8}

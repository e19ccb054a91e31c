-- Expect: a savepoint is found however the server quotes its name.
-- Only: mariadb mysql-8
CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE m (id INT PRIMARY KEY) ENGINE=MyISAM;
SET sql_mode='ANSI_QUOTES';
BEGIN; INSERT INTO t VALUES (1); SAVEPOINT "a""b"; INSERT INTO t VALUES (2); INSERT INTO m VALUES (1);
ROLLBACK TO "A""b"; INSERT INTO t VALUES (3); COMMIT;
-- > insert m {"id":1}
-- > insert t {"id":1}
-- > insert t {"id":3}

-- Expect: an ALTER that is logged twice runs once.
-- Only: mariadb
CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1);
SET SESSION binlog_alter_two_phase=ON;
ALTER TABLE t ADD n INT DEFAULT 4;
DELIMITER //
BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR SQLEXCEPTION DO 0; ALTER TABLE t ADD m INT DEFAULT 1, ADD CHECK (n<0); END//
DELIMITER ;
INSERT INTO t VALUES (2,5);
-- > insert t {"id":1}
-- > insert t {"id":2,"n":5}

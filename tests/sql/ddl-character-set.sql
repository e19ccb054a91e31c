-- Expect: a statement means on the target what it meant in the character set of its client.
SET NAMES latin1;
SET @ddl=CONCAT('CREATE TABLE t (id INT PRIMARY KEY, `caf',CHAR(233 USING latin1),'` INT)');
PREPARE statement FROM @ddl; EXECUTE statement;
SET NAMES utf8mb4;
INSERT INTO t VALUES (1,2);
-- > insert t {"id":1,"café":2}

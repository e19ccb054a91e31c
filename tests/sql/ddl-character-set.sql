-- Expect: a statement means on the target what it meant in the character set of its client.
SET NAMES latin1;
SET @ddl=CONCAT('CREATE TABLE t (id INT PRIMARY KEY, `caf',CHAR(233 USING latin1),'` INT)');
PREPARE statement FROM @ddl; EXECUTE statement;
SET NAMES utf8mb4;
INSERT INTO t VALUES (1,2);
SET SESSION auto_increment_increment=5, auto_increment_offset=2;
CREATE TABLE n (s CHAR(1) PRIMARY KEY); INSERT INTO n VALUES ('a'),('b');
ALTER TABLE n ADD id INT AUTO_INCREMENT UNIQUE;

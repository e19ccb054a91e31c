-- Expect: a new column is numbered by the session's steps: 2 and 7.
SET SESSION auto_increment_increment=5, auto_increment_offset=2;
CREATE TABLE n (s CHAR(1) PRIMARY KEY); INSERT INTO n VALUES ('a'),('b');
ALTER TABLE n ADD id INT AUTO_INCREMENT UNIQUE;

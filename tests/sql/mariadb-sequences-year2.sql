-- Expect: sequences stand where they do on the source, and a YEAR(2) keeps the century that it does not print.
-- Only: mariadb
CREATE SEQUENCE s START WITH 5 INCREMENT BY 3 CACHE 2;
CREATE TABLE t (id INT PRIMARY KEY DEFAULT NEXTVAL(s), y YEAR(2));
INSERT INTO t (y) VALUES (70),(69),(0),('00'),(1901),(2155),(NULL);
DO SETVAL(s, 100);
CREATE TABLE keyless SELECT y, 0 n FROM t; UPDATE keyless SET n = 1;

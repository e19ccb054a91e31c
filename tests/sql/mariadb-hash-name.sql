-- Expect: a user's column is kept, though it is named like the one that the server hides beside it.
-- Only: mariadb
CREATE TABLE t (DB_ROW_HASH_1 BIGINT UNSIGNED, b TEXT, UNIQUE (b));
INSERT INTO t VALUES (5,'x');
-- > insert t {"DB_ROW_HASH_1":5,"b":"x"}

-- Expect: the rows of CREATE ... SELECT arrive once, after the statement.
CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9)); INSERT INTO t VALUES (1,'a'),(2,'b');
CREATE TABLE c (PRIMARY KEY (id)) SELECT id, UPPER(s) AS s FROM t;
CREATE TABLE nothing SELECT * FROM t WHERE id<0;
DELETE FROM c WHERE id=1;
-- > insert t {"id":1,"s":"a"}
-- > insert t {"id":2,"s":"b"}
-- > insert c {"id":1,"s":"A"}
-- > insert c {"id":2,"s":"B"}
-- > delete c {"id":1,"s":"A"}

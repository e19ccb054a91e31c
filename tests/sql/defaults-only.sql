-- Expect: a row of which a minimal image holds no column still arrives.
CREATE TABLE t (n INT DEFAULT 7);
SET SESSION binlog_row_image='MINIMAL';
INSERT INTO t VALUES (); INSERT INTO t VALUES ();

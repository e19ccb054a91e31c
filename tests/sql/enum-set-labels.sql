-- Expect: labels are UTF-8 whatever their character set. Where labels are ambiguous, numbers stand in.
SET SESSION sql_mode='', group_concat_max_len=100000;
CREATE TABLE t (id INT PRIMARY KEY, l ENUM('é','ü') CHARACTER SET latin1, w ENUM('a','数') CHARACTER SET utf16,
  twice ENUM('a','b','a'), s SET('','x','é') CHARACTER SET latin1, b ENUM('a','b') CHARACTER SET binary);
INSERT INTO t VALUES (1,'ü','数',3,'x,é','b'), (2,'é','a',2,3,'a');
SET @labels=(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i<300) SELECT GROUP_CONCAT('''v',i,'''' ORDER BY i) FROM n);
SET @ddl=CONCAT('CREATE TABLE many (e ENUM(',@labels,'), s SET(',SUBSTRING_INDEX(@labels,',',64),'))');
PREPARE many FROM @ddl; EXECUTE many;
INSERT INTO many VALUES ('v300','v1,v33,v64');
-- > insert t {"id":1,"l":"ü","w":"数","twice":{"tag":"ordinal","number":3},"s":"x,é","b":"b"}
-- > insert t {"id":2,"l":"é","w":"a","twice":"b","s":{"tag":"ordinal","number":3},"b":"a"}
-- > insert many {"e":"v300","s":"v1,v33,v64"}

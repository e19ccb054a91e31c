-- Both servers share one clock. A row's delay runs from before its INSERT to when a reader of the target sees it.
DELIMITER //
CREATE PROCEDURE send(total INT)
BEGIN
  DECLARE started DOUBLE DEFAULT UNIX_TIMESTAMP(SYSDATE(6));
  FOR n IN 1 .. total DO
    DO SLEEP(GREATEST(0, started + n / 500 - UNIX_TIMESTAMP(SYSDATE(6))));
    INSERT INTO beats VALUES (n, UNIX_TIMESTAMP(SYSDATE(6)));
  END FOR;
END//

CREATE PROCEDURE watch(total INT)
BEGIN
  DECLARE seen, newest INT DEFAULT 0;
  CREATE TEMPORARY TABLE delays (seconds DOUBLE) ENGINE=MEMORY;
  WHILE seen < total DO
    DO SLEEP(0.0005);
    SET newest = (SELECT COALESCE(MAX(id), 0) FROM beats);
    INSERT INTO delays SELECT UNIX_TIMESTAMP(SYSDATE(6)) - sent FROM beats WHERE id > seen AND id <= newest;
    SET seen = newest;
  END WHILE;
  SELECT 1000 * seconds FROM delays ORDER BY seconds;
END//

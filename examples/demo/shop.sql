-- A morning in a small shop. ./record turns this into shop.binlog.
SET timestamp = UNIX_TIMESTAMP('2026-05-04 10:00:00');
CREATE DATABASE shop CHARACTER SET utf8mb4;
USE shop;
CREATE TABLE orders (id BIGINT UNSIGNED PRIMARY KEY, item VARCHAR(40) NOT NULL, total DECIMAL(10,2) NOT NULL);
INSERT INTO orders VALUES (1, 'teapot', 19.90), (2, 'crème brûlée dish', 7.50), (3, 'kettle', 34.00);

SET timestamp = UNIX_TIMESTAMP('2026-05-04 10:05:00');
ALTER TABLE orders ADD state ENUM('open', 'paid') NOT NULL DEFAULT 'open';
BEGIN;
UPDATE orders SET state = 'paid' WHERE id = 1;
INSERT INTO orders VALUES (4, '緑茶', 4.25, 'paid');
COMMIT;

SET timestamp = UNIX_TIMESTAMP('2026-05-04 10:10:00');
DELETE FROM orders WHERE id = 3;

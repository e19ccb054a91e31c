#include "mysql/system_zone.hpp"

#include "sys/error.hpp"

namespace millrace::mysql {

std::string system_zone_query() {
  constexpr std::string_view kOctalDigits =
      "(SELECT 0 n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6"
      " UNION SELECT 7)";
  const std::string days = fmt::format(
      "SELECT TIMESTAMP '1970-01-02 12:00:00' + INTERVAL 6 * (a.n + 8 * b.n + 64 * c.n + 512 * d.n) DAY t"
      " FROM {0} a, {0} b, {0} c, {0} d",
      kOctalDigits);
  return fmt::format(
      "SELECT IF(MIN(east) = MAX(east),"
      " CONCAT(IF(MIN(east) < 0, '-', '+'), TIME_FORMAT(SEC_TO_TIME(ABS(MIN(east))), '%H:%i')),"
      " CONCAT('rules ', SUM(CRC32(CONCAT(TO_DAYS(t), ' ', east)))))"
      " FROM (SELECT t, TIMESTAMPDIFF(SECOND, t, CONVERT_TZ(t, '+00:00', 'SYSTEM')) east FROM ({}) days) e",
      days);
}

}  // namespace millrace::mysql

// The change stream, and what is made of its records.

#include "changes/debezium.hpp"
#include "changes/reader.hpp"
#include "fuzz.hpp"
#include "streams.hpp"

namespace millrace::fuzz {

void exercise(std::string_view input) {
  test::Trickle source(std::string(input), 512);
  changes::Reader reader(source);
  changes::Debezium debezium;
  std::string out;
  while (const auto block = reader.next()) {
    for (const changes::Record& record : block->records) {
      if (!record.is_row()) continue;
      changes::append_change(out, record);
      accepts([&] {
        for (const changes::Record& part : changes::KeyedChanges(record)) debezium.append_event(out, part, 0);
      });
    }
  }
}

}  // namespace millrace::fuzz

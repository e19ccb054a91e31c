// MySQL's binary JSON, whole and as a partial update. Either must become valid JSON in the stream.

#include "binlog/events/json_decoder.hpp"

#include "changes/codec/json.hpp"
#include "fuzz.hpp"

namespace millrace::fuzz {

void exercise(std::string_view input) {
  for (const auto decode : {&binlog::JsonDecoder::append_document, &binlog::JsonDecoder::append_diff}) {
    binlog::JsonDecoder decoder;
    std::string value;
    if (!accepts([&] { (decoder.*decode)(value, input); })) continue;
    require(accepts([&] { changes::Json::parse(value); }), "the value is JSON: " + value);
  }
}

}  // namespace millrace::fuzz

#include "sink/targets/kafka/client/client.hpp"

#include <librdkafka/rdkafka.h>
#include <syslog.h>

#include <algorithm>

#include "sink/target.hpp"
#include "sink/targets/kafka/client/handles.hpp"

namespace millrace::sink::kafka {
namespace {

constexpr int kFirstForKafka4Scram = 0x020601ff;

// Whether a retry would fail in the same way.
bool is_permanent(rd_kafka_resp_err_t code) {
  // clang-format off
  constexpr rd_kafka_resp_err_t codes[] = {
      RD_KAFKA_RESP_ERR_INVALID_RECORD, RD_KAFKA_RESP_ERR_POLICY_VIOLATION,
      RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
      RD_KAFKA_RESP_ERR__AUTHENTICATION, RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION,
      RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC,
      RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT, RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE};
  // clang-format on
  return std::ranges::count(codes, code) > 0;
}

}  // namespace

void Client::Destroy::operator()(rd_kafka_s* handle) const { rd_kafka_destroy(handle); }
void Client::Destroy::operator()(rd_kafka_topic_s* topic) const { rd_kafka_topic_destroy(topic); }

Client::Client(Role role, Properties properties, const Properties& fixed)
    : brokers_(properties["bootstrap.servers"]) {
  for (const auto& [name, value] : fixed) properties[name] = value;
  uses_scram_ = std::ranges::any_of(properties, [](const auto& property) {
    return property.first.starts_with("sasl.mechanism") && property.second.starts_with("SCRAM");
  });
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  char cause[512];
  for (const auto& [name, value] : properties) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), cause, sizeof cause) != RD_KAFKA_CONF_OK) {
      sys::fail_usage("kafka: {}", cause);
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(),
                           [](const rd_kafka_t* handle, int level, const char*, const char* text) {
                             Client& client = *static_cast<Client*>(rd_kafka_opaque(handle));
                             const std::lock_guard lock(client.mutex_);
                             if (level <= LOG_ERR) client.last_logged_error_ = text;
                           });
  rd_kafka_conf_set_dr_msg_cb(conf.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* opaque) {
    Client& client = *static_cast<Client*>(opaque);
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR || client.failure_ != 0) return;
    client.failure_ = message->err;
    client.failed_topic_ = rd_kafka_topic_name(message->rkt);
  });
  handle_.reset(rd_kafka_new(role == Role::producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf.get(),
                             cause, sizeof cause));
  if (!handle_) sys::fail("kafka: {}", cause);
  static_cast<void>(conf.release());  // The handle now owns the configuration.
}

rd_kafka_topic_s* Client::topic(const std::string& name) {
  auto& topic = topics_[name];
  if (!topic) topic.reset(rd_kafka_topic_new(get(), name.c_str(), nullptr));
  if (!topic) sys::fail("kafka: topic {}: {}", name, rd_kafka_err2str(rd_kafka_last_error()));
  return topic.get();
}

void Client::check(int code, std::string_view action) {
  if (code == 0) return;
  const auto error = static_cast<rd_kafka_resp_err_t>(code);
  std::string message = fmt::format("kafka://{}: {}: {}", brokers_, action, rd_kafka_err2str(error));
  if (const std::lock_guard lock(mutex_); !last_logged_error_.empty())
    message += " (" + last_logged_error_ + ")";
  if (uses_scram_ && rd_kafka_version() < kFirstForKafka4Scram &&
      message.find("uthentication") != message.npos) {
    message += fmt::format(
        "; if the password is right and the brokers are Kafka 4, SCRAM needs librdkafka 2.6.1 or "
        "later, and this is {}",
        rd_kafka_version_str());
  }
  if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE)
    throw Rejected(message + "; raise max.message.bytes on the topic");
  if (is_permanent(error)) throw sys::Error(message);
  throw Transient(message);
}

void Client::check_deliveries() {
  if (failure_ != 0) check(failure_, "write to " + failed_topic_);
}

}  // namespace millrace::sink::kafka

#include <unistd.h>

#include <memory>

#include "cli/options.hpp"
#include "cli/passwords.hpp"
#include "cli/program.hpp"
#include "govern/client/throttle.hpp"
#include "mysql/position_kind.hpp"
#include "mysql/url.hpp"
#include "sink/apply/applier.hpp"
#include "sink/apply/controls.hpp"
#include "sink/apply/noted_options.hpp"
#include "sink/targets/archive/archive_target.hpp"
#include "sink/targets/kafka/kafka_target.hpp"
#include "sink/targets/mysql/mysql_target.hpp"
#include "sink/targets/postgres/postgres_target.hpp"
#include "sink/targets/relational/moments.hpp"
#include "sink/targets/sqlite/sqlite_target.hpp"
#include "sink/verify/verify.hpp"
#include "sys/process/signals.hpp"
#include "sys/text/encoding.hpp"

namespace millrace::sink {
namespace {

constexpr std::size_t kLongestTaskName = 128;
constexpr std::uint64_t kMaxJobs = 64;

struct Settings {
  std::string address;
  TargetKind kind = TargetKind::mysql;
  bool prints_position = false;
  bool is_dry_run = false;
  TargetOptions target;
  ApplierOptions run;
  rel::MappingOptions mappings;
  std::string control_socket;
  SegmentLimits rotation;
  KafkaOptions kafka;
  std::string verified_source;
  std::vector<source::ColumnPattern> skipped_columns;
};

template <typename Choice>
Choice choose(const std::string& word, std::initializer_list<std::pair<std::string_view, Choice>> choices) {
  std::string names;
  for (const auto& [name, choice] : choices) {
    if (word == name) return choice;
    names.append(names.empty() ? "" : ", ").append(name);
  }
  sys::fail_usage("'{}' is not one of {}", word, names);
}

void declare_applying(NotedOptions& options, Settings& settings) {
  options.value("--order", "LEVEL", "What stays in order: transaction (default), table, key or none",
                [&](const std::string& word) {
                  settings.run.order = settings.target.order =
                      choose<Order>(word, {{"transaction", Order::transaction},
                                           {"table", Order::table},
                                           {"key", Order::key},
                                           {"none", Order::none}});
                });
  options.value("-j,--jobs", "N", "Connections for the first copy and the looser orders (default 4)",
                [&](const std::string& count) {
                  settings.target.jobs = static_cast<unsigned>(sys::parse_count(count, 1, kMaxJobs));
                });
  options.value(
      "--ddl", "POLICY", "At a schema change: apply (default), skip or stop", [&](const std::string& word) {
        settings.run.ddl = choose<DdlPolicy>(
            word, {{"apply", DdlPolicy::apply}, {"skip", DdlPolicy::skip}, {"stop", DdlPolicy::stop}});
      });
  options.value("--rename", "FROM=TO", "Use other names on the target, as in 'shop.*=copy.*'; may repeat",
                [&](const std::string& rule) { settings.run.renames.add(rule); });
  options.value("--dead-letter", "FILE", "Append the changes that the target rejects to FILE, and go on",
                settings.run.dead_letter);
  options.value("--retry-for", "DURATION", "Give up on a target that fails for this long",
                [&](const std::string& text) { settings.run.retry_for = sys::parse_duration(text); });
  options.value("--govern", "NAME", "Obey the rate and the switch that govern stores under NAME",
                [&](const std::string& name) {
                  settings.run.pace = [throttle = std::make_shared<govern::Throttle>(name)] {
                    return throttle->try_pass();
                  };
                });
  options.value("--until", "END", "Apply nothing past this time, position, FILE:OFFSET or GTID set",
                [&](const std::string& text) { settings.run.until.emplace(text); });
  options.value("--control", "SOCKET", "Serve status, metrics, pause, resume and stop on a Unix socket",
                settings.control_socket);
  options.flag("--dry-run", "Print the SQL, and change nothing", settings.is_dry_run);
}

void declare_mappings(NotedOptions& options, rel::MappingOptions& mappings) {
  options.value("--map", "WHAT=HOW", "Map what SQLite or PostgreSQL cannot hold, as in zero-date=null",
                [&](const std::string& rule) { mappings.add(rule); });
  options.value("--source-zone", "ZONE", "The zone of a source whose time_zone is SYSTEM, for its DDL",
                [&](const std::string& zone) {
                  if (zone != "SYSTEM" && !rel::is_zone(zone))
                    sys::fail_usage("'{}' is no zone like +02:00 or Europe/Berlin", zone);
                  mappings.source_zone = zone;
                });
}

void declare_logs(NotedOptions& options, Settings& settings) {
  options.value("--segment-size", "SIZE",
                "archive: ends a segment after so much of the stream (default 256M)",
                [&](const std::string& text) { settings.rotation.size = sys::parse_size(text); });
  options.value("--segment-age", "DURATION", "archive: ends a segment after so long (default 10m)",
                [&](const std::string& text) { settings.rotation.age = sys::parse_duration(text); });
  options.value("--topic", "[GLOB=]TEMPLATE",
                "kafka:// topic of rows (default millrace.{db}.{table}); may repeat",
                [&](const std::string& rule) { settings.kafka.topics.add(rule); });
  options.value("--ddl-topic", "NAME", "kafka:// topic of schema changes (default millrace.ddl)",
                [&](const std::string& name) { settings.kafka.topics.set_ddl(name); });
  options.value("--position-topic", "NAME", "kafka:// topic of positions (default millrace.positions)",
                [&](const std::string& name) { settings.kafka.topics.set_positions(name); });
  options.value("--format", "FORMAT", "kafka:// form of messages: millrace (default) or debezium",
                [&](const std::string& name) { settings.kafka.format = source::parse_format(name); });
  options.flag("--changes-only", "kafka:// readers do not take a key's last message for the row",
               settings.kafka.is_changes_only);
}

void declare_verifying(NotedOptions& options, Settings& settings) {
  options.value("--verify", "SOURCE",
                "Compare the task's tables with those of SOURCE, and print what differs",
                [&](const std::string& url) {
                  if (!mysql::is_url(url)) sys::fail_usage("the source must start with mysql://");
                  settings.verified_source = url;
                });
  options.value("--skip-column", "GLOB", "Leave DB.TABLE.COLUMN out of --verify; may repeat",
                [&](const std::string& glob) { settings.skipped_columns.emplace_back(glob); });
}

TargetKind kind_of(const std::string& address) {
  if (mysql::is_url(address)) return TargetKind::mysql;
  if (pg::is_url(address)) return TargetKind::postgres;
  if (address.starts_with("sqlite:")) return TargetKind::sqlite;
  if (address.starts_with("kafka://")) return TargetKind::kafka;
  if (address.starts_with("archive:")) return TargetKind::archive;
  sys::fail_usage("the target must start with mysql://, postgres://, sqlite:, kafka:// or archive:");
}

Settings parse_settings(int argc, char** argv) {
  Settings settings;
  NotedOptions options("Applies the change stream on standard input to a target, exactly once.", "TARGET");
  options.value("--task", "NAME", "The name that the position is kept under (default 'default')",
                settings.target.task);
  options.flag("--position", "Print where the task's next stream must start", settings.prints_position);
  declare_applying(options, settings);
  declare_mappings(options, settings.mappings);
  declare_logs(options, settings);
  declare_verifying(options, settings);
  const std::vector<std::string> operands = cli::parse_hiding_passwords(options, argc, argv);
  if (operands.size() != 1) sys::fail_usage("name one target, such as mysql://user@host");
  const std::string& task = settings.target.task;
  if (task.empty() || task.size() > kLongestTaskName || !sys::is_utf8(task))
    sys::fail_usage("--task takes a name of 1 to {} bytes, in UTF-8", kLongestTaskName);
  settings.address = operands[0];
  settings.kind = kind_of(settings.address);
  options.require_effect(settings.kind);
  if (settings.kind == TargetKind::sqlite) settings.mappings.refuse_rules_for_values();
  // No reader of several topics sees one order of transactions, and most expect a row's key.
  if (settings.kind == TargetKind::kafka && !options.has("--order"))
    settings.run.order = settings.target.order = Order::key;
  if (settings.kafka.is_changes_only && settings.target.order != Order::key)
    sys::fail_usage("--changes-only is for --order key; under the others, no message has a row's key");
  if (settings.is_dry_run) settings.run.dead_letter.clear();  // That file is not to change either.
  settings.mappings.renames = settings.run.renames;
  settings.target.source_zone = settings.mappings.source_zone;
  return settings;
}

std::unique_ptr<Target> make_target(const Settings& settings) {
  const std::string& address = settings.address;
  const std::string& task = settings.target.task;
  if (settings.kind == TargetKind::sqlite) return make_sqlite_target(address, task, settings.mappings);
  if (settings.kind == TargetKind::postgres) return make_postgres_target(address, task, settings.mappings);
  if (settings.kind == TargetKind::kafka) return make_kafka_target(address, settings.target, settings.kafka);
  if (settings.kind == TargetKind::archive)
    return make_archive_target(address.substr(address.find(':') + 1), task, settings.rotation);
  const mysql::Url url = mysql::parse_url(address);
  return settings.is_dry_run ? make_mysql_dry_run(url, settings.target)
                             : make_mysql_target(url, settings.target);
}

int verify_copy(const Settings& settings) {
  const VerifyOptions options{settings.target.task, settings.skipped_columns,
                              settings.run.retry_for.value_or(std::chrono::minutes(5))};
  sys::FdSink output(STDOUT_FILENO, "standard output");
  const mysql::Url source = mysql::parse_url(settings.verified_source);
  return verify_task(source, mysql::parse_url(settings.address), options, output) ? 0 : 1;
}

Monitor monitor;

int row_sink(int argc, char** argv) {
  changes::register_position_kind(mysql::binlog_position_kind());
  Settings settings = parse_settings(argc, argv);
  if (!settings.verified_source.empty()) return verify_copy(settings);
  settings.target.has_dead_letter = !settings.run.dead_letter.empty();
  settings.target.stops_waiting = [limit = settings.run.retry_for](sys::Duration waited) {
    return monitor.is_stopping() || (limit && waited >= *limit);
  };
  const std::unique_ptr<Target> target = make_target(settings);
  if (settings.prints_position) {
    const std::string position = target->peek().position;
    sys::write_all(STDOUT_FILENO, (position.empty() ? "snapshot" : position) + "\n", "standard output");
    return 0;
  }
  if (::isatty(STDIN_FILENO) != 0)
    sys::fail_usage("standard input is a terminal; pipe binlog-fetch into row-sink");
  Applier applier(STDIN_FILENO, *target, monitor, std::move(settings.run));
  sys::handle_once({SIGTERM, SIGINT}, [](int) { monitor.stop(); });
  control::Handlers controls = controls_of(monitor);
  if (settings.is_dry_run) controls.progress = nullptr;  // It would mix with the SQL.
  const control::Server server(settings.control_socket, std::move(controls));
  applier.apply();
  return 0;
}

}  // namespace
}  // namespace millrace::sink

int main(int argc, char** argv) {
  return millrace::cli::run_program("row-sink", [&] { return millrace::sink::row_sink(argc, argv); });
}

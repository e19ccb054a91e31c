#include <unistd.h>

#include <algorithm>

#include "binlog/files.hpp"
#include "binlog/follow.hpp"
#include "binlog/outlet.hpp"
#include "binlog/schema/history.hpp"
#include "binlog/server.hpp"
#include "binlog/snapshot/snapshot.hpp"
#include "binlog/stop.hpp"
#include "cli/options.hpp"
#include "cli/passwords.hpp"
#include "cli/program.hpp"
#include "sys/home.hpp"
#include "sys/text.hpp"

namespace millrace::binlog {
namespace {

struct Settings {
  Bound from{Bound::Kind::snapshot};
  Bound until;
  std::optional<sys::Duration> retry_for;
  Selection selection;
  std::optional<mysql::Url> url;
  std::vector<std::string> files;
  std::string state = sys::state_directory().value_or("");
  std::string schema_file;
  OutletOptions outlet;
};

std::vector<std::string> parse_ops(const std::string& text) {
  constexpr std::string_view kOps[] = {"insert", "update", "delete", "ddl", "dcl"};
  std::vector<std::string> ops;
  for (const std::string_view typed : sys::split(text, ',')) {
    const std::string& op = ops.emplace_back(sys::to_lower(sys::trim(typed)));
    if (std::ranges::count(kOps, op) == 0) {
      sys::fail_usage("'{}' is not insert, update, delete, ddl or dcl", typed);
    }
  }
  return ops;
}

void declare_outlet(cli::Options& options, OutletOptions& outlet) {
  options.value("--format", "FORMAT", "Write millrace (default) or debezium",
                [&](const std::string& name) { outlet.format = changes::parse_format(name); });
  options.value("--drop-column", "GLOB", "Leave out the columns that match DB.TABLE.COLUMN; may repeat",
                [&](const std::string& glob) { outlet.rules.add(mask::Treatment::drop, glob); });
  options.value("--mask-column", "GLOB", "Replace their values with a keyed hash; may repeat",
                [&](const std::string& glob) { outlet.rules.add(mask::Treatment::mask, glob); });
  options.value("--mask-key-file", "FILE", "The key for that hash (default: $MILLRACE_MASK_KEY)",
                outlet.key_file);
  options.value("--control", "SOCKET", "Serve status, metrics, pause, resume and stop on a Unix socket",
                outlet.control_socket);
}

Settings parse_arguments(int argc, char** argv) {
  Settings settings;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  cli::Options options("Print the committed changes of a MySQL or MariaDB server as JSON Lines.",
                       "URL | FILE...");
  options.value("--from", "START",
                "Start at snapshot (default), now, earliest, a position, FILE:OFFSET, a GTID set or a time",
                [&](const std::string& text) { settings.from = Bound::parse_from(text); });
  options.value("--until", "END",
                "End at now, a position, FILE:OFFSET, a GTID set or a time (default: follow for ever)",
                [&](const std::string& text) { settings.until = Bound::parse_until(text); });
  options.value("--retry-for", "DURATION",
                "Give up on a source that is lost for this long (default: 30s with --until)",
                [&](const std::string& text) { settings.retry_for = sys::parse_duration(text); });
  options.value("--include", "GLOB", "Take only the tables that match DB.TABLE; may repeat", include);
  options.value("--exclude", "GLOB", "Leave out the tables that match DB.TABLE; may repeat", exclude);
  options.value("--ops", "LIST", "Some of insert,update,delete,ddl,dcl (default: all but dcl)",
                [&](const std::string& text) { settings.selection.ops = parse_ops(text); });
  options.value("--schema", "FILE", "Take the tables' definitions at the start from mysqldump --no-data",
                settings.schema_file);
  options.value("--state", "DIR", "Keep the schema history here (default: ~/.local/state/millrace)",
                settings.state);
  declare_outlet(options, settings.outlet);
  const std::vector<std::string> operands = cli::parse_hiding_passwords(options, argc, argv);

  settings.selection.filter = changes::Filter(std::move(include), std::move(exclude));
  if (operands.empty()) {
    sys::fail_usage("name a source: a mysql:// URL, binlog files, or - for standard input");
  }
  const auto is_url = [](const std::string& operand) { return operand.find("://") != std::string::npos; };
  if (std::ranges::none_of(operands, is_url)) {
    settings.files = operands;
  } else if (operands.size() == 1) {
    settings.url = mysql::parse_url(operands[0]);
  } else {
    sys::fail_usage("a URL must be the only source");
  }
  return settings;
}

void write_stream(const Settings& settings, changes::Writer& writer) {
  schema::History catalog(schema::Policy(settings.selection),
                          {settings.url, settings.state, settings.schema_file});
  Relay relay(settings.selection, catalog, writer);
  if (!settings.url) {
    read_files(settings.files, settings.from, settings.until, relay, writer);
  } else {
    if (settings.from.kind == Bound::Kind::snapshot || settings.from.kind == Bound::Kind::now) {
      require_logged_databases(*settings.url, settings.selection.filter);
    }
    if (settings.from.kind == Bound::Kind::snapshot) {
      const bool has_end = settings.until.kind != Bound::Kind::never;
      snapshot::copy(*settings.url, settings.selection, has_end, catalog, relay, writer);
    }
    if (settings.from.kind == Bound::Kind::now) catalog.capture_now();
    follow(*settings.url, settings.from, settings.until, relay, writer, settings.retry_for);
  }
  relay.finish();
}

int run(int argc, char** argv) {
  Settings settings = parse_arguments(argc, argv);
  if (settings.url && !settings.outlet.rules.empty())
    mask::check_against_source(settings.outlet.rules, *settings.url);
  stop_on_signals();
  sys::enlarge_pipe(STDOUT_FILENO);
  Outlet outlet(settings.outlet);
  changes::Writer writer(outlet.sink());
  try {
    write_stream(settings, writer);
  } catch (const sys::SystemError&) {
    throw;  // It may be the output that failed, half-way through a block.
  } catch (const sys::Error&) {
    writer.flush();  // The transactions before the fault are good.
    throw;
  }
  return 0;
}

}  // namespace
}  // namespace millrace::binlog

int main(int argc, char** argv) {
  return millrace::cli::run_program("binlog-fetch", [&] { return millrace::binlog::run(argc, argv); });
}

#include "mapreduce/coordinator/coordinator.hpp"

#include "cli/terminal.hpp"
#include "mapreduce/coordinator/dispatcher.hpp"
#include "mapreduce/coordinator/identity.hpp"
#include "mapreduce/coordinator/interrupts.hpp"
#include "sys/error.hpp"
#include "sys/io/directory.hpp"

namespace millrace::mapreduce {
namespace {

// Up to this size, the maps' files are read back from the page cache, and compressing them is time lost.
constexpr std::uint64_t kCachedBytes = 1 << 30;
constexpr int kFastestZstdLevel = -4096;
constexpr int kCompactZstdLevel = -1;
constexpr std::uint64_t kWantedSamples = 20'000;

Setup make_setup(const Request& request, const Workspace& workspace, const History& history,
                 std::uint64_t bytes) {
  const Plan& plan = history.plan;
  const bool stays_cached = bytes <= kCachedBytes && request.staffing.launchers.empty();
  return {.job = request.job,
          .directory = sys::real_path("."),
          .shuffle_directory = workspace.shuffle_directory(),
          .output_directory = workspace.staging_directory(),
          .run_lock = request.job.has_users_code() ? workspace.run_lock_path() : "",
          .reduces = plan.reduces,
          .sample_stride =
              plan.by_range ? static_cast<std::uint32_t>(1 + bytes / kBlockSize / kWantedSamples) : 0,
          .durable = workspace.resumable(),
          .to_stdout = request.to_stdout(),
          .zstd_level = stays_cached ? kFastestZstdLevel : kCompactZstdLevel,
          .memory = request.memory,
          .heartbeat = std::min<sys::Duration>(request.lease / 5, std::chrono::milliseconds(250)),
          .task_timeout = request.task_timeout,
          .collects_stderr = !request.staffing.launchers.empty(),
          .dependencies = history.dependencies};
}

std::vector<Input> spool_streams(std::vector<ListedInput>& listed, Workspace& workspace) {
  std::vector<Input> inputs;
  for (ListedInput& each : listed) {
    if (each.is_stream) spool(each, workspace.spool_path());
    inputs.push_back(each.input);
  }
  return inputs;
}

History resume_or_plan(const Request& request, const std::vector<Input>& inputs,
                       std::optional<History> earlier, const std::string& identity) {
  if (earlier && !earlier->published) {
    if (earlier->plan.identity == identity && fits(earlier->plan, request.job, inputs))
      return std::move(*earlier);
    cli::say(fmt::format("the unfinished job in {} has changed (its options or inputs): starting afresh",
                         request.to_stdout() ? request.work_directory : request.output_directory));
  }
  History fresh(make_plan(request, inputs, identity));
  if (earlier) fresh.result = std::move(earlier->result);
  return fresh;
}

// The user's code may read a clock or a network, so its result is never taken to be up to date.
bool is_up_to_date(const Request& request, const Workspace& workspace, const std::optional<History>& earlier,
                   const std::string& identity) {
  return !request.force && !request.job.has_users_code() && earlier && earlier->result &&
         earlier->result->identity == identity && workspace.holds(*earlier->result);
}

void run_job(const Request& request) {
  std::vector<ListedInput> listed = list_inputs(request.operands, request.output_directory);
  sys::Loop loop;
  Workspace workspace(request);
  // It is gone before the workspace is removed.
  Crew crew(loop, request.staffing, !request.job.plugin.empty());
  const std::vector<Input> inputs = spool_streams(listed, workspace);
  const std::string identity = workspace.resumable() ? identity_of_job(request, listed) : "";
  std::optional<History> earlier =
      workspace.resumable() ? read_journal(workspace.journal_path()) : std::nullopt;
  if (earlier) {
    upgrade_identity(*earlier, request, listed);
    workspace.finish_publishing(*earlier);
  }
  workspace.require_replaceable(earlier, identity, inputs);
  if (is_up_to_date(request, workspace, earlier, identity)) {
    if (!earlier->published) Journal(workspace.journal_path(), std::move(*earlier)).record_published();
    workspace.remove_data();
    return crew.dismiss(true);
  }

  History history = resume_or_plan(request, inputs, std::move(earlier), identity);
  workspace.reconcile(history);
  Journal journal(workspace.journal_path(), std::move(history));
  std::optional<Printer> printer;
  if (request.to_stdout()) printer.emplace(!workspace.resumable());
  const Setup setup = make_setup(request, workspace, journal.history(), expected_bytes(inputs));
  const Dispatcher::Parts parts{loop, crew, workspace, journal, printer ? &*printer : nullptr};
  const RunFigures figures = Dispatcher(request, inputs, parts).run(setup);

  if (printer) {
    crew.dismiss(true);
    if (!workspace.resumable()) workspace.remove_shuffle_files(journal.history());
    printer->finish();
  } else {
    journal.record_publishing();
    workspace.publish(journal.history());
    crew.dismiss(true);
    journal.record_published();
  }
  workspace.remove_data();
  if (!request.stats) return;
  for (const std::string& line : describe_stats(journal.history(), figures)) cli::say(line);
}

}  // namespace

void coordinate(const Request& request) {
  catch_interrupts();
  try {
    run_job(request);
  } catch (const Activity::Cancelled&) {
    die_of_interrupt();
  }
}

}  // namespace millrace::mapreduce

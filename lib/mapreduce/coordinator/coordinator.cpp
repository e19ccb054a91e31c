#include "mapreduce/coordinator/coordinator.hpp"

#include "cli/terminal.hpp"
#include "mapreduce/coordinator/dispatcher.hpp"
#include "mapreduce/coordinator/interrupts.hpp"
#include "mapreduce/planning/identity.hpp"
#include "sys/error.hpp"
#include "sys/io/directory.hpp"

namespace millrace::mapreduce {
namespace {

// Up to this size, the maps' files are read back from the page cache, so compressing them would waste time.
constexpr std::uint64_t kCachedBytes = 1 << 30;
constexpr int kFastestZstdLevel = -4096;
constexpr int kCompactZstdLevel = -1;
constexpr std::uint64_t kWantedSamples = 20'000;

WorkerSetup make_setup(const JobRequest& request, const Workspace& workspace, const JobState& state,
                       std::uint64_t bytes) {
  const TaskPlan& plan = state.plan;
  const bool stays_cached = bytes <= kCachedBytes && request.worker_options.launchers.empty();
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
          .collects_stderr = !request.worker_options.launchers.empty(),
          .dependencies = state.dependencies};
}

std::vector<InputFile> spool_streams(std::vector<ListedInput>& listed, Workspace& workspace) {
  std::vector<InputFile> inputs;
  for (ListedInput& each : listed) {
    if (each.is_stream) spool(each, workspace.spool_path());
    inputs.push_back(each.input);
  }
  return inputs;
}

JobState resume_or_plan(const JobRequest& request, const std::vector<InputFile>& inputs,
                        std::optional<JobState> earlier, const std::string& identity) {
  if (earlier && !earlier->published) {
    if (earlier->plan.identity == identity && fits(earlier->plan, request.job, inputs))
      return std::move(*earlier);
    cli::say(fmt::format("the unfinished job in {} has changed (its options or inputs): starting afresh",
                         request.to_stdout() ? request.work_directory : request.output_directory));
  }
  JobState fresh(make_plan(request, inputs, identity));
  if (earlier) fresh.result = std::move(earlier->result);
  return fresh;
}

// The user's code may read a clock or a network, so its result is never taken to be up to date.
bool is_up_to_date(const JobRequest& request, const Workspace& workspace,
                   const std::optional<JobState>& earlier, const std::string& identity) {
  return !request.force && !request.job.has_users_code() && earlier && earlier->result &&
         earlier->result->identity == identity && workspace.holds(*earlier->result);
}

void run_job(const JobRequest& request) {
  std::vector<ListedInput> listed = list_inputs(request.operands, request.output_directory);
  sys::EventLoop loop;
  Workspace workspace(request);
  // The workers must stop before the workspace is removed.
  WorkerPool pool(loop, request.worker_options, !request.job.plugin.empty());
  const std::vector<InputFile> inputs = spool_streams(listed, workspace);
  const std::string identity = workspace.resumable() ? identity_of_job(request, listed) : "";
  std::optional<JobState> earlier =
      workspace.resumable() ? read_journal(workspace.journal_path()) : std::nullopt;
  if (earlier) {
    upgrade_identity(*earlier, request, listed);
    workspace.finish_publishing(*earlier);
  }
  workspace.require_replaceable(earlier, identity, inputs);
  if (is_up_to_date(request, workspace, earlier, identity)) {
    if (!earlier->published) Journal(workspace.journal_path(), std::move(*earlier)).record_published();
    workspace.remove_data();
    return pool.shut_down(true);
  }

  JobState state = resume_or_plan(request, inputs, std::move(earlier), identity);
  workspace.reconcile(state);
  Journal journal(workspace.journal_path(), std::move(state));
  std::optional<ResultPrinter> printer;
  if (request.to_stdout()) printer.emplace(!workspace.resumable());
  const WorkerSetup setup = make_setup(request, workspace, journal.state(), expected_bytes(inputs));
  const Dispatcher::Parts parts{loop, pool, workspace, journal, printer ? &*printer : nullptr};
  const RunStats run_stats = Dispatcher(request, inputs, parts).run(setup);

  if (printer) {
    pool.shut_down(true);
    if (!workspace.resumable()) workspace.remove_shuffle_files(journal.state());
    printer->finish();
  } else {
    journal.record_publishing();
    workspace.publish(journal.state());
    pool.shut_down(true);
    journal.record_published();
  }
  workspace.remove_data();
  if (!request.stats) return;
  for (const std::string& line : describe_stats(journal.state(), run_stats)) cli::say(line);
}

}  // namespace

void coordinate(const JobRequest& request) {
  catch_interrupts();
  try {
    run_job(request);
  } catch (const ProgressReporter::Cancelled&) {
    die_of_interrupt();
  }
}

}  // namespace millrace::mapreduce

#include "sink/finish/finish.hpp"

#include <algorithm>

#include "cli/terminal.hpp"
#include "sink/verify/task_monitor.hpp"
#include "sys/text/text.hpp"
#include "sys/time/clock.hpp"

namespace millrace::sink::finish {
namespace {

using Stage = CutOver::Stage;

// Swaps the two sides of a rule of --rename.
std::string inverse_rule(const std::string& rule) {
  std::size_t equals = 0;
  while (rule[equals] != '=') equals += rule[equals] == '\\' ? 2U : 1U;
  return rule.substr(equals + 1) + "=" + rule.substr(0, equals);
}

// A CutOverRun is one run of --finish. Writers wait for it, so the cheap reasons to refuse come first.
//
// Rows are compared before anything is added, because a table with a trigger can take no stream, and drift
// must leave the task able to mend it.
class CutOverRun {
 public:
  CutOverRun(const TargetKind& kind, const TargetArguments& target, const FinishOptions& options,
             sys::Sink& output)
      : options_(options),
        task_(options.verify.task),
        output_(output),
        reader_(kind.make_reader(target)),
        finisher_(kind.make_finisher(target)) {}

  void run() {
    state_ = reader_->read_state();
    verify::require_complete_copy(state_, task_);
    if (state_.cut_over.is_closed()) return complete_earlier_run();
    read_source();
    if (const std::string difference = finisher_->general_difference(catalog_); !difference.empty())
      cli::say("warning: " + difference);
    Omissions foreseen = foresee_omissions(catalog_, *finisher_);
    if (options_.is_dry_run)
      std::ranges::move(finisher_->foresee_broken_rules(catalog_), std::back_inserter(foreseen));
    if (options_.is_dry_run || (state_.cut_over.stage == Stage::none && !accepts(foreseen)))
      return report(foreseen);
    lock();
    if (state_.cut_over.is_closed()) return complete_earlier_run();
    reopening_on_failure([&] {
      if (!accepts(foreseen)) report(foreseen);
      require_caught_up();
      if (state_.cut_over.stage == Stage::none) verify();
      read_source();  // A counter moves even if its transaction is rolled back, and so without the binlog.
      Omissions omissions = foreseen;
      std::ranges::move(finisher_->add(catalog_, state_), std::back_inserter(omissions));
      if (accepts(omissions))
        std::ranges::move(finisher_->add_accounts(catalog_, state_), std::back_inserter(omissions));
      report(omissions);
      require_caught_up();
    });
    state_.cut_over.has_accounts = options_.copies_accounts;
    finisher_->close(state_);
    finisher_->start_events(catalog_, state_);
    cli::say(fmt::format(
        "finished task {} in {}, of which verifying took {}; the application can move to the target", task_,
        sys::format_duration(sys::now() - began_), sys::format_duration(verifying_)));
    print_way_back();
  }

 private:
  void read_source() {
    if (!source_) source_.emplace(mysql::parse_url(options_.source));
    const TaskScope scope(state_, options_.verify.skipped);
    catalog_ = read_catalog(source_->connection(), scope, options_.copies_accounts);
    // A trigger or an event acts by itself, so the user who goes without them gets none.
    std::erase_if(catalog_.programs, [&](const StoredProgram& program) {
      const bool is_unwanted =
          (program.type == "TRIGGER" || program.type == "EVENT") && options_.without.contains(program.kind());
      if (is_unwanted)
        catalog_.unseen.push_back(
            {program.kind(), program.text(), "you have asked for no " + program.kind()});
      return is_unwanted;
    });
    for (const auto* rules : {&state_.redaction.dropped, &state_.redaction.masked}) {
      for (const std::string& rule : *rules)
        catalog_.unseen.push_back(
            {"columns", "the columns " + rule,
             "the task's stream drops or masks them, so the target lacks their values"});
    }
  }

  void lock() try {
    state_ = finisher_->lock();
    verify::require_complete_copy(state_, task_);
  } catch (const sys::Error& error) {
    if (!reader_->is_task_running()) throw;
    sys::fail("{}; stop it once it has caught up, and run --finish again", error.what());
  }

  void reopening_on_failure(const std::function<void()>& work) try {
    work();
  } catch (const sys::Error& error) {
    try {
      finisher_->reopen(state_);
    } catch (const sys::Error&) {
      sys::fail("{}; the same line will go on from here", error.what());
    }
    throw;
  }

  void require_caught_up() {
    if (!state_.recopy.empty())
      sys::fail("task {} has yet to copy {} again; run its line, and then --finish", task_,
                sys::join(state_.recopy, ", "));
    if (source_->has_changes_after(state_.position, TaskScope(state_).filter)) {
      sys::fail(
          "the source has changes that task {} lacks; stop the application's writes and the source's events, "
          "run the task's line with --until now, and then --finish",
          task_);
    }
  }

  void verify() {
    verify::VerifyOptions options = options_.verify;
    options.is_source_quiet = true;
    const sys::Time began = sys::now();
    const bool is_same = verify::verify_task(*source_, *reader_, options, output_);
    verifying_ = sys::now() - began;
    if (is_same) return;
    require_caught_up();
    sys::fail("the target is not the same as the source, so task {} stays open", task_);
  }

  bool accepts(const Omissions& omissions) const {
    return std::ranges::all_of(omissions, [this](const Omission& omission) {
      return omission.is_warning || options_.without.contains(omission.kind);
    });
  }

  // Throws if the user has not accepted all of them.
  void report(const Omissions& omissions) const {
    std::set<std::string> kinds;
    for (const Omission& omission : omissions) {
      if (omission.is_warning) {
        cli::say("warning: " + omission.text());
        continue;
      }
      const bool is_accepted = options_.without.contains(omission.kind);
      cli::say((is_accepted ? "going without " : "cannot carry over ") + omission.text());
      if (!is_accepted) kinds.insert(omission.kind);
    }
    if (kinds.empty()) return;
    sys::fail("{}; mend what is listed, or accept the loss with --without {}",
              options_.is_dry_run ? "--finish would fail" : "task " + task_ + " stays open",
              sys::join(std::vector(kinds.begin(), kinds.end()), ","));
  }

  // The application may be using the target by now, so only what an earlier run has left undone is done.
  void complete_earlier_run() {
    const auto lacks_accounts = [this] { return options_.copies_accounts && !state_.cut_over.has_accounts; };
    if (!options_.is_dry_run && (state_.cut_over.stage != Stage::done || lacks_accounts())) {
      lock();
      read_source();
      if (state_.cut_over.stage != Stage::done) finisher_->start_events(catalog_, state_);
      if (lacks_accounts()) add_forgotten_accounts();
    }
    cli::say(fmt::format("task {} was finished by an earlier run", task_));
    print_way_back();
  }

  void add_forgotten_accounts() {
    Omissions omissions = foresee_omissions(catalog_, *finisher_);
    std::erase_if(omissions, [](const Omission& omission) { return omission.kind != "accounts"; });
    std::ranges::move(finisher_->add_accounts(catalog_, state_), std::back_inserter(omissions));
    for (const Omission& omission : omissions) cli::say("cannot carry over " + omission.text());
    state_.cut_over.has_accounts = omissions.empty();
    finisher_->close(state_);
    if (!accepts(omissions)) sys::fail("task {} is finished, but lacks the accounts that are listed", task_);
  }

  void print_way_back() {
    const std::string& position = state_.cut_over.way_back;
    if (position.empty()) return;
    output_.write(position + "\n");
    output_.flush();
    std::string statements;
    for (const StoredProgram& program : catalog_.programs) {
      if (program.type == "TRIGGER")
        statements += fmt::format(" DROP TRIGGER {};", ddl::qualified(program.source_name));
      if (program.is_enabled)
        statements += fmt::format(" DROP EVENT {};", ddl::qualified(program.source_name));
    }
    std::string renames;
    for (const std::string& rule : state_.renames)
      renames += " --rename " + sys::shell_quote(inverse_rule(rule));
    cli::say(fmt::format(
        "for a way back, start a new task from the target to the old server, with binlog-fetch --from {}{}",
        sys::shell_quote(position), renames.empty() ? "" : " and row-sink" + renames));
    cli::say(statements.empty() ? "any triggers and events of the old server would repeat what that task "
                                  "brings, so first remove them with DROP TRIGGER and DROP EVENT"
                                : "the old server's triggers and events would repeat what that task brings, "
                                  "and a --finish of that task puts them back, so first run there:" +
                                      statements);
  }

  const FinishOptions& options_;
  const std::string& task_;
  sys::Sink& output_;
  const sys::Time began_ = sys::now();
  sys::Duration verifying_{};
  std::unique_ptr<verify::TargetReader> reader_;
  std::unique_ptr<Finisher> finisher_;
  std::optional<verify::SourceServer> source_;
  SourceCatalog catalog_;
  TaskState state_;
};

}  // namespace

Omissions foresee_omissions(const SourceCatalog& catalog, Finisher& target) {
  Omissions omissions = catalog.unseen;
  for (const SourceTable& table : catalog.tables) {
    for (const std::string& index : table.faults.outdated_indexes) {
      omissions.push_back(
          {"keys", fmt::format("the index {} of {}", index, table.definition.name.text()),
           "on the source it still has an earlier type or collation than SHOW CREATE TABLE implies, so its "
           "copy would accept other rows; drop it there, and add it again as that prints it"});
    }
  }
  std::ranges::move(target.foresee(catalog), std::back_inserter(omissions));
  return omissions;
}

void finish_task(const TargetKind& kind, const TargetArguments& target, const FinishOptions& options,
                 sys::Sink& output) {
  CutOverRun(kind, target, options, output).run();
}

}  // namespace millrace::sink::finish

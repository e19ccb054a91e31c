#include "mapreduce/shuffle/merge.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include "mapreduce/errors.hpp"
#include "sys/io/files.hpp"

namespace millrace::mapreduce {
namespace {

std::size_t most_open_runs() {
  constexpr rlim_t kKeptForOtherUses = 24;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) sys::fail_errno("read the limit on open files");
  return std::clamp<rlim_t>(limit.rlim_cur, kKeptForOtherUses + 2, Merger::kMaxRuns) - kKeptForOtherUses;
}

// What every key of `range` in `runs` starts with.
std::string shared_prefix(const std::vector<MapRun>& runs, const KeyRange& range) {
  if (runs.empty()) return {};
  std::string of_runs = runs.front().run.common_prefix;
  for (const MapRun& each : runs) of_runs.resize(common_prefix_size(of_runs, each.run.common_prefix));
  const std::size_t of_range = range.before ? common_prefix_size(range.from, *range.before) : 0;
  return of_range > of_runs.size() ? range.from.substr(0, of_range) : of_runs;
}

}  // namespace

Merger::Merger(std::vector<RunReader> readers, std::size_t shared_prefix, ProgressReporter& reporter)
    : readers_(std::move(readers)),
      cursors_(readers_.size()),
      leaves_(std::max<std::size_t>(readers_.size(), 1)),
      losers_(leaves_),
      shared_prefix_(shared_prefix),
      reporter_(reporter) {
  for (std::size_t left = 0; left <= kKeyGoesOn; ++left) {
    masks_[left] = ~(kExhausted >> (8 * std::min(left, kNodeKeyBytes)));
  }
  winner_ = readers_.empty() ? kExhausted : build(1);
}

Uint128 Merger::build(std::size_t node) {
  if (node >= leaves_) return advance(node - leaves_);
  losers_[node] = build(2 * node);
  return play(build(2 * node + 1), losers_[node]);
}

bool Merger::refill(std::size_t run) {
  const std::string_view block = readers_[run].next_block();
  cursors_[run].header = block.data();
  cursors_[run].block_end = block.data() + block.size();
  if (!block.empty()) cursors_[run].next_node = node_of(block.data(), run);
  bytes_read_ += block.size();
  reporter_.advance(block.size());
  return !block.empty();
}

bool Merger::precedes_by_key(std::size_t run, std::size_t other) const {
  const std::size_t known = shared_prefix_ + kNodeKeyBytes;
  const int order =
      cursors_[run].record.key().substr(known).compare(cursors_[other].record.key().substr(known));
  return order != 0 ? order < 0 : run < other;
}

MultiPassMerge::MultiPassMerge(Settings settings, KeyRange range, ProgressReporter& reporter)
    : settings_(std::move(settings)),
      range_(std::move(range)),
      reporter_(reporter),
      least_cost_(settings_.memory / most_open_runs() + 1) {}

// The memory that an open run counts for. The lower bound keeps the number of descriptors within its limit,
// and the upper bound ensures that any two runs can be merged.
std::size_t MultiPassMerge::cost(const Source& source) const {
  return std::min(std::max<std::size_t>(source.place.run.largest_block, least_cost_), settings_.memory / 2);
}

Merger MultiPassMerge::merge(const std::vector<MapRun>& runs) {
  shared_prefix_ = shared_prefix(runs, range_);
  Sources sources;
  for (const MapRun& run : runs) sources.push_back({nullptr, run});
  for (;;) {
    std::size_t total = 0;
    for (const Source& source : sources) total += cost(source);
    if (total <= settings_.memory) return open(sources.data(), sources.data() + sources.size());
    sources = shorten(sources, total - settings_.memory);
  }
}

// Merges as few runs as needed, and only adjacent ones, which keeps each key's values in order.
MultiPassMerge::Sources MultiPassMerge::shorten(const Sources& sources, std::size_t excess) {
  const auto spill = std::make_shared<sys::UniqueFd>(sys::anonymous_file(settings_.directory));
  const std::string name = "a spill in " + settings_.directory;
  RunWriter writer(settings_.zstd_level, reporter_);
  writer.open(spill->get(), name, {});
  const Source* next = sources.data();
  const Source* const end = next + sources.size();
  while (excess > 0 && end - next >= 2) {
    const Source* const first = next;
    std::size_t taken = 0;
    std::size_t largest = 0;
    for (; next != end && taken + cost(*next) <= settings_.memory && taken - largest < excess; ++next) {
      taken += cost(*next);
      largest = std::max(largest, cost(*next));
    }
    for (Merger merger = open(first, next); !merger.done(); merger.pop()) {
      writer.add(range_.partition, merger.front_encoded());
    }
    writer.end_run(shared_prefix_);
    excess -= std::min(excess, taken - largest);
    ++spills_;
  }
  Sources shorter;
  for (SortedRun& run : writer.close().runs) shorter.push_back({spill, {0, name, std::move(run)}});
  shorter.insert(shorter.end(), next, end);
  return shorter;
}

Merger MultiPassMerge::open(const Source* first, const Source* last) {
  std::vector<RunReader> readers;
  for (; first != last; ++first) {
    const MapRun& place = first->place;
    if (first->spill) {
      readers.emplace_back(sys::duplicate(first->spill->get()), RunReader::Origin{place.file, {}}, place.run,
                           range_, decoder_);
      continue;
    }
    const std::string path = settings_.directory + "/" + place.file;
    sys::UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file && errno == ENOENT) throw DamagedOutput(place.map, path + " is missing");
    if (!file) sys::fail_errno("open {}", path);
    readers.emplace_back(std::move(file), RunReader::Origin{path, place.map}, place.run, range_, decoder_);
    reporter_.advance();
  }
  return {std::move(readers), shared_prefix_.size(), reporter_};
}

}  // namespace millrace::mapreduce

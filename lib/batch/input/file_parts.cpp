#include "batch/input/file_parts.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "batch/resume/output_journal.hpp"
#include "sys/error.hpp"

namespace millrace::batch {
namespace {

// Returns the whole of a regular file or a block device as one part.
FilePart whole_file(const std::string& path) {
  const sys::UniqueFd file = sys::open_file(path, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) sys::fail_errno("examine {}", path);
  const off_t size = S_ISBLK(status.st_mode) ? ::lseek(file.get(), 0, SEEK_END) : status.st_size;
  // Files in /proc have content although their size is 0.
  char byte = 0;
  if (!(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) || size < 0 ||
      (size == 0 && ::pread(file.get(), &byte, 1, 0) > 0 && sys::file_size(file.get(), path) == 0)) {
    sys::fail("--pipepart: {} is not a file that can be read in parts: use --pipe", path);
  }
  return {path, status.st_ino, 0, static_cast<std::uint64_t>(size)};
}

// Returns the parts of one file, in order.
class FileDivider {
 public:
  FileDivider(const std::string& path, const BlockOptions& options, const std::vector<LoggedPart>& logged)
      : whole_(whole_file(path)), options_(options), logged_(logged.begin(), logged.end()) {
    file_ = open_part(whole_);
    if (options.skips_first_line) offset_ = end_of_line(0);
    if (options.header) {
      constexpr std::uint64_t kLongestHeader = 64 << 20;
      const std::uint64_t end = end_of_line(offset_);
      if (end - offset_ > kLongestHeader) sys::fail("{}: the header is longer than the limit of 64M", path);
      header_ = read(offset_, end - offset_);
      offset_ = end;
    }
    check_logged_parts();
    file_.reset();  // There may be more files than descriptors.
  }

  std::optional<JobInput> next() {
    if (offset_ == whole_.size) return std::nullopt;
    if (!file_) file_ = open_part(whole_);
    std::uint64_t end = logged_.empty() ? whole_.size : logged_.front().offset;
    if (end == offset_) {
      end += logged_.front().size;
      logged_.pop_front();
    } else if (end - offset_ > *options_.bytes) {
      const std::uint64_t found = find(options_.separator(), offset_ + *options_.bytes, end);
      end = std::min(end, found + options_.record_end.size());
    }
    const std::uint64_t offset = std::exchange(offset_, end);
    return input_at(offset, end - offset);
  }

 private:
  JobInput input_at(std::uint64_t offset, std::uint64_t size) const {
    return {header_, {whole_.path, whole_.inode, offset, size}};
  }

  std::string read(std::uint64_t offset, std::size_t size) const {
    std::string bytes(size, '\0');
    bytes.resize(sys::read_at(file_.get(), bytes, offset, whole_.path));
    return bytes;
  }

  // Returns the offset of the first `text` at or after `from`. If none starts before `end`, it returns `end`.
  std::uint64_t find(std::string_view text, std::uint64_t from, std::uint64_t end) const {
    for (std::size_t step = 4096; from < end; from += step, step = std::min<std::size_t>(2 * step, 1 << 20)) {
      const std::size_t found = read(from, step + text.size()).find(text);
      if (found != std::string::npos) return std::min(from + found, end);
    }
    return end;
  }

  std::uint64_t end_of_line(std::uint64_t from) const {
    return std::min(find(options_.line_end, from, whole_.size) + options_.line_end.size(), whole_.size);
  }

  bool is_between_records(std::uint64_t offset) const {
    if (offset == offset_ || offset == whole_.size) return true;
    const std::string separator = options_.separator();
    return offset >= options_.record_end.size() &&
           read(offset - options_.record_end.size(), separator.size()) == separator;
  }

  void check_logged_parts() const {
    std::uint64_t end = offset_;
    for (const auto& [offset, size, hash] : logged_) {
      const bool fits = offset >= end && size > 0 && offset <= whole_.size && size <= whole_.size - offset;
      end = offset + size;
      if (fits && is_between_records(offset) && is_between_records(end) &&
          (!hash || *hash == hash_input(input_at(offset, size)))) {
        continue;
      }
      sys::fail(
          "{} has changed within bytes {} to {}, which a job in the log has read, or its records now end "
          "elsewhere: put the file and the options back, or remove the log to run all jobs again",
          whole_.path, offset, end);
    }
  }

  FilePart whole_;
  sys::UniqueFd file_;
  BlockOptions options_;
  std::deque<LoggedPart> logged_;
  std::string header_;
  std::uint64_t offset_ = 0;  // Where the next part starts.
};

// Makes one job of each part of several files.
class PartJobs final : public JobList {
 public:
  explicit PartJobs(std::deque<FileDivider> files) : files_(std::move(files)) {}

  std::optional<Job> next() override {
    for (; !files_.empty(); files_.pop_front()) {
      std::optional<JobInput> input = files_.front().next();
      if (!input) continue;
      ++seq_;
      return Job{.seq = seq_, .logged_seq = seq_, .input = std::move(*input)};
    }
    return std::nullopt;
  }

 private:
  std::deque<FileDivider> files_;
  std::uint64_t seq_ = 0;
};

}  // namespace

sys::UniqueFd open_part(const FilePart& part) {
  sys::UniqueFd file = sys::open_file(part.path, O_RDONLY);
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) sys::fail_errno("examine {}", part.path);
  if (status.st_ino != part.inode) sys::fail("{} was replaced while the jobs read it", part.path);
  return file;
}

void read_input(const JobInput& input, const std::function<void(std::string_view)>& reader) {
  reader(input.bytes);
  const FilePart& part = input.part;
  if (part.size == 0) return;
  const sys::UniqueFd file = open_part(part);
  std::string buffer(std::min<std::uint64_t>(part.size, 256 << 10), '\0');
  for (std::uint64_t done = 0; done < part.size; done += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(buffer.size(), part.size - done));
    if (sys::read_at(file.get(), buffer, part.offset + done, part.path) != buffer.size())
      sys::fail("{} was cut short while the jobs read it", part.path);
    reader(buffer);
  }
}

std::uint64_t hash_input(const JobInput& input) {
  return OutputJournal::hash([&](const auto& reader) { read_input(input, reader); });
}

std::uint64_t size_of_seekable_files(const std::vector<std::string>& paths) {
  std::uint64_t total = 0;
  for (const std::string& path : paths) total += whole_file(path).size;
  return total;
}

std::unique_ptr<JobList> jobs_of_parts(const std::vector<std::string>& paths, BlockOptions options,
                                       unsigned slots, const FindLoggedParts& find_logged) {
  if (!options.bytes) options.bytes = size_of_seekable_files(paths) / slots / options.blocks_per_slot + 1;
  std::deque<FileDivider> files;
  for (const std::string& path : paths) files.emplace_back(path, options, find_logged(path));
  return std::make_unique<PartJobs>(std::move(files));
}

}  // namespace millrace::batch

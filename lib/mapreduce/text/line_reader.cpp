#include "mapreduce/text/line_reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "mapreduce/errors.hpp"
#include "mapreduce/shuffle/record.hpp"
#include "mapreduce/text/scan.hpp"
#include "sys/compression.hpp"
#include "sys/text.hpp"

namespace millrace::mapreduce {

constexpr std::size_t kReadSize = 128 << 10;

class InputSource::Stored final : public sys::Source {
 public:
  Stored(const Input& input, std::uint64_t begin, std::uint64_t end)
      : input_(input), file_(sys::open_file(input.path, O_RDONLY)), begin_(begin), next_(begin), end_(end) {
    require_unchanged();
  }

  std::size_t read(std::span<char> into) override {
    into = into.first(std::min<std::uint64_t>(into.size(), end_ - next_));
    const std::size_t got = sys::read_at(file_.get(), into, next_, name());
    if (got == 0) require_unchanged();
    next_ += got;
    return got;
  }

  const std::string& name() const override { return input_.name; }
  std::uint64_t begin() const { return begin_; }
  bool ends_file() const { return end_ == input_.size; }

  std::uint64_t lines_before() const {
    const Pages block(kReadSize);
    std::uint64_t lines = 0;
    for (std::uint64_t at = 0; at < begin_; at += kReadSize) {
      const std::span<char> into(block.data(), std::min<std::uint64_t>(kReadSize, begin_ - at));
      lines += scanner().count_newlines({block.data(), sys::read_at(file_.get(), into, at, name())});
    }
    return lines;
  }

 private:
  void require_unchanged() const {
    struct stat status{};
    if (::fstat(file_.get(), &status) != 0) sys::fail_errno("examine {}", name());
    const std::int64_t modified = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
    if (static_cast<std::uint64_t>(status.st_size) != input_.size ||
        (input_.modified != 0 && modified != input_.modified)) {
      refuse("{} changed while the job ran: run it again, or pipe in a file that is still being written",
             name());
    }
  }

  Input input_;
  sys::UniqueFd file_;
  std::uint64_t begin_;
  std::uint64_t next_;
  std::uint64_t end_;
};

InputSource::InputSource(const Input& input, std::uint64_t begin, std::uint64_t end, Activity& activity)
    : activity_(activity),
      stored_(std::make_unique<Stored>(input, begin, end)),
      decompressed_(input.compressed ? sys::decompress(*stored_) : nullptr) {}

InputSource::~InputSource() = default;

const std::string& InputSource::name() const { return stored_->name(); }
std::uint64_t InputSource::lines_before() const { return stored_->lines_before(); }
bool InputSource::starts_file() const { return stored_->begin() == 0; }
bool InputSource::ends_file() const { return stored_->ends_file(); }

// Progress is in bytes of text, or the map of an archive would pass for a straggler among plain files.
std::size_t InputSource::read(std::span<char> into) {
  try {
    const std::size_t got = decompressed_ ? decompressed_->read(into) : stored_->read(into);
    activity_.advance(got);
    return got;
  } catch (const sys::SystemError&) {
    throw;
  } catch (const sys::Error& error) {
    throw BadInput(error.what());
  }
}

void require_plain_text(std::string_view start, const std::string& name) {
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    refuse("{}: the text is UTF-16: save it as UTF-8, or convert it with iconv -f UTF-16", name);
  }
  if (start.starts_with("PK\x03\x04")) {
    refuse("{}: this is a zip archive, a workbook or a document: unpack it, or save it as CSV or text", name);
  }
}

std::size_t drop_carriage_returns(std::span<char> text) {
  const std::string_view all(text.data(), text.size());
  char* kept = text.data();
  std::size_t from = 0;
  for (std::size_t at = all.find('\r'); at != std::string_view::npos; at = all.find('\r', at + 1)) {
    if (at + 1 == all.size() || all[at + 1] != '\n') continue;
    kept = std::copy(all.data() + from, all.data() + at, kept);
    from = at + 1;
  }
  if (from == 0) return text.size();
  return static_cast<std::size_t>(std::copy(all.begin() + from, all.end(), kept) - text.data());
}

LineReader::LineReader(const Input& input, std::uint64_t begin, std::uint64_t end, Activity& activity)
    : source_(input, begin, end, activity), buffer_(2 * kReadSize), may_have_mark_(begin == 0) {}

// Takes at least as much again as was put back, so that a long CSV record is parsed in linear time.
void LineReader::read_more() {
  const std::size_t wanted = filled_ + std::max(kReadSize, whole_);
  buffer_.reserve(wanted + 1);
  try {
    while (filled_ < wanted && !ended_) {
      const std::size_t got = source_.read({buffer_.data() + filled_, wanted - filled_});
      filled_ += got;
      ended_ = got == 0;
    }
  } catch (const BadInput& error) {
    if (!source_.starts_file()) throw;
    refuse("{} (near line {})", error.what(),
           1 + lines_ + scanner().count_newlines({buffer_.data(), filled_}));
  }
  char* const text = buffer_.data();
  if (std::exchange(may_have_mark_, false) &&
      std::string_view(text, filled_).starts_with(sys::kByteOrderMark)) {
    filled_ -= sys::kByteOrderMark.size();
    std::memmove(text, text + sys::kByteOrderMark.size(), filled_);
  }
  if (ended_ && filled_ > 0 && text[filled_ - 1] != '\n') text[filled_++] = '\n';
}

std::string_view LineReader::next() {
  lines_ += scanner().count_newlines({buffer_.data(), returned_});
  bytes_ += returned_;
  std::memmove(buffer_.data(), buffer_.data() + returned_, filled_ - returned_);
  filled_ -= returned_;
  whole_ -= std::exchange(returned_, 0);
  while (!ended_) {
    if (filled_ > kLargestRecord) {
      refuse("{}: a record is longer than the limit of 1G", place_of(buffer_.data()));
    }
    const std::size_t searched = filled_;
    read_more();
    char* const text = buffer_.data();
    char* const last = static_cast<char*>(::memrchr(text + searched, '\n', filled_ - searched));
    if (last == nullptr) continue;
    const std::span<char> fresh(text + whole_, last + 1);
    const std::size_t size = drop_carriage_returns(fresh);
    std::memmove(fresh.data() + size, last + 1, filled_ - whole_ - fresh.size());
    filled_ -= fresh.size() - size;
    whole_ += size;
    break;
  }
  returned_ = whole_;
  return {buffer_.data(), whole_};
}

void LineReader::skip_lines(std::uint64_t count) {
  while (count > 0) {
    std::string_view text = next();
    if (text.empty()) return;
    for (; count > 0 && !text.empty(); --count) text.remove_prefix(text.find('\n') + 1);
    put_back(text.size());
  }
}

std::string LineReader::place_of(const char* byte) const {
  const std::uint64_t within = scanner().count_newlines({buffer_.data(), byte});
  return fmt::format("{}:{}", source_.name(), source_.lines_before() + lines_ + within + 1);
}

}  // namespace millrace::mapreduce

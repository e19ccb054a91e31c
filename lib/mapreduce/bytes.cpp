#include "mapreduce/bytes.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <utility>

namespace millrace::mapreduce {
namespace {

constexpr std::size_t kHugePage = 2 << 20;

// The kernel aligns a mapping for huge pages only if its length is a multiple of theirs.
std::size_t mapped_size(std::size_t size) {
  const std::size_t needed = size + kPadding;
  return needed < kHugePage ? needed : (needed + kHugePage - 1) / kHugePage * kHugePage;
}

char* prepare(void* mapping, std::size_t size) {
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  if (size >= kHugePage) ::madvise(mapping, mapped_size(size), MADV_HUGEPAGE);
  return static_cast<char*>(mapping);
}

}  // namespace

PageBuffer::PageBuffer(std::size_t size)
    : data_(prepare(::mmap(nullptr, mapped_size(size), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                    size)),
      size_(size) {}

PageBuffer::~PageBuffer() {
  if (data_ != nullptr) ::munmap(data_, mapped_size(size_));
}

void PageBuffer::grow(std::size_t size) {
  size = std::max(size, size_ + size_ / 2);
  data_ = prepare(::mremap(data_, mapped_size(size_), mapped_size(size), MREMAP_MAYMOVE), size);
  size_ = size;
}

void PageBuffer::swap(PageBuffer& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
}

}  // namespace millrace::mapreduce

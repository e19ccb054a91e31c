#pragma once

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "preload/access_log.hpp"

namespace millrace::preload {

template <typename T>
bool read_at(int fd, T& into, std::uint64_t offset) {
  return ::pread(fd, &into, sizeof into, static_cast<off_t>(offset)) > 0;
}

// Reads the ELF headers of an open program, to tell whether this library can be preloaded into the program
// and see its file accesses. The reader never allocates.
class ElfReader {
 public:
  using Segment = ElfW(Phdr);

  explicit ElfReader(int fd) : fd_(fd) { read_at(fd_, header_, 0); }

  bool has_our_word_size() const {
    return std::memcmp(header_.e_ident, ELFMAG, SELFMAG) == 0 && header_.e_phentsize == sizeof(Segment);
  }

  // Whether the program uses our dynamic loader. A static program has none, and one for another C library or
  // word size has a different one.
  bool uses_loader(const LogHeader& log, auto get_status) const {
    return has_our_word_size() && any_segment(PT_INTERP, [&](const Segment& segment) {
             char path[256] = {};
             struct stat status{};
             return read_at(fd_, path, segment.p_offset) && std::memchr(path, '\0', sizeof path) != nullptr &&
                    get_status(path, &status) == 0 && status.st_dev == log.loader_device &&
                    status.st_ino == log.loader_inode;
           });
  }

  // Go makes its system calls without the C library. Its linker leaves a note.
  bool is_go() const {
    return any_segment(PT_NOTE, [&](const Segment& segment) {
      struct {
        ElfW(Nhdr) sizes;
        char name[4];
      } note{};
      for (std::uint64_t at = 0; at < segment.p_filesz && read_at(fd_, note, segment.p_offset + at);) {
        if (std::memcmp(note.name, "Go", 3) == 0) return true;
        at += sizeof note.sizes + (note.sizes.n_namesz + 3UL) / 4 * 4 + (note.sizes.n_descsz + 3UL) / 4 * 4;
      }
      return false;
    });
  }

  // AddressSanitizer stops a program in which it is not the first library.
  bool needs_address_sanitizer() const {
    std::uint64_t strings = 0;
    any_entry(DT_STRTAB, [&](std::uint64_t address) {
      return any_segment(PT_LOAD, [&](const Segment& segment) {
        strings = segment.p_offset + address - segment.p_vaddr;
        return address - segment.p_vaddr < segment.p_filesz;
      });
    });
    return any_entry(DT_NEEDED, [&](std::uint64_t offset) {
      char start[16] = {};
      read_at(fd_, start, strings + offset);
      const std::string_view name(start, sizeof start);
      return name.starts_with("libasan") || name.starts_with("libclang_rt");
    });
  }

  unsigned machine() const { return header_.e_machine; }

  bool any_segment(unsigned type, auto test) const {
    Segment segments[32] = {};
    read_at(fd_, segments, header_.e_phoff);
    return std::any_of(segments, segments + std::min<std::size_t>(header_.e_phnum, std::size(segments)),
                       [&](const Segment& segment) { return segment.p_type == type && test(segment); });
  }

 private:
  bool any_entry(long tag, auto test) const {
    return any_segment(PT_DYNAMIC, [&](const Segment& segment) {
      ElfW(Dyn) entry{};
      for (std::uint64_t at = segment.p_offset; read_at(fd_, entry, at) && entry.d_tag != DT_NULL;) {
        if (entry.d_tag == tag && test(entry.d_un.d_val)) return true;
        at += sizeof entry;
      }
      return false;
    });
  }

  int fd_;
  ElfW(Ehdr) header_ {};
};

}  // namespace millrace::preload

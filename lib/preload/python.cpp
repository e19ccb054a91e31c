#include "preload/python.hpp"

#include <cstring>

#include "preload/recorder.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace millrace::preload {
namespace {

// Python's import system calls stat() on a directory this many times just before it first lists it. Only then
// do we ask the interpreter, so that other callers of opendir() never wait for its lock.
constexpr unsigned kStatsBeforeImport = 3;

std::atomic<std::uint64_t> last_path = 0;
std::atomic<unsigned> repeats = 0;

std::uint64_t hash_of(const char* path) { return path != nullptr ? XXH3_64bits(path, std::strlen(path)) : 0; }

// These are all of Python's stable ABI.
template <typename Result, typename... Arguments>
Result call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(::dlsym(RTLD_DEFAULT, name))(arguments...);
}

bool has_text(void* object, const char* attribute, const char* text) {
  void* const value = call<void*>("PyObject_GetAttrString", object, attribute);
  const bool is_equal = value != nullptr && call<int>("PyUnicode_CompareWithASCIIString", value, text) == 0;
  call<void>("Py_DecRef", value);
  return is_equal;
}

bool is_filling_import_cache() {
  if (::dlsym(RTLD_DEFAULT, "PyFrame_GetCode") == nullptr) {
    ::dlerror();  // The program must not find our error there.
    return false;
  }
  if (call<void*>("PyGILState_GetThisThreadState") == nullptr) return false;
  const int state = call<int>("PyGILState_Ensure");
  void* const frame = call<void*>("PyEval_GetFrame");
  void* const code = frame != nullptr ? call<void*>("PyFrame_GetCode", frame) : nullptr;
  const bool is_filling = code != nullptr && has_text(code, "co_name", "_fill_cache") &&
                          has_text(code, "co_filename", "<frozen importlib._bootstrap_external>");
  call<void>("Py_DecRef", code);
  call<void>("PyGILState_Release", state);
  return is_filling;
}

}  // namespace

void count_stat(const char* path) {
  const std::uint64_t hash = hash_of(path);
  repeats = last_path.exchange(hash) == hash ? repeats + 1 : 1;
}

bool is_python_import(const char* path) {
  if (active_log() == nullptr || last_path != hash_of(path) || repeats.exchange(0) < kStatsBeforeImport)
    return false;
  const KeepErrno keep;
  return is_filling_import_cache();
}

}  // namespace millrace::preload

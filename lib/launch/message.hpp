#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// Serializes structures. A structure opts in by listing its members once:
//
//   struct Job {
//     static constexpr std::uint8_t kType = 1;   // Only if it is sent as a message of its own.
//     std::uint64_t number = 0;
//     std::vector<std::string> words;
//     void fields(auto& each) { each(number, words); }
//   };
//
// Integers, enumerations and durations become varints; strings, vectors, maps and optionals are preceded by
// their size. Fields are identified only by position, so changing a list needs a new version of the protocol
// or file.
namespace millrace::launch {

// Serializes numbers, strings, containers and structures with a fields() method, for messages and journals.
class Encoder {
 public:
  template <typename... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

  std::string take() { return std::move(bytes_); }

 private:
  void put_number(std::uint64_t number);
  void put(const std::string& text);

  template <typename Rep, typename Period>
  void put(std::chrono::duration<Rep, Period> duration) {
    put(duration.count());
  }

  template <typename T>
  void put(const std::optional<T>& item) {
    put(item.has_value());
    if (item) put(*item);
  }

  template <typename T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }

  template <typename Key, typename T>
  void put(const std::map<Key, T>& items) {
    put(items.size());
    for (const auto& [key, item] : items) (*this)(key, item);
  }

  template <typename T>
  void put(const T& item) {
    if constexpr (std::is_class_v<T>) {
      const_cast<T&>(item).fields(*this);  // fields() is non-const only because Decoder uses it too.
    } else {
      put_number(static_cast<std::uint64_t>(item));
    }
  }

  std::string bytes_;
};

// Reads what an Encoder wrote, and throws a sys::Error on malformed bytes. The caller must check that an
// enumeration's value is valid.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <typename... Fields>
  void operator()(Fields&... fields) {
    (get(fields), ...);
  }

  void require_end() const;

 private:
  std::uint64_t get_number();
  std::size_t get_size();
  void get(std::string& text);

  template <typename Rep, typename Period>
  void get(std::chrono::duration<Rep, Period>& duration) {
    duration = std::chrono::duration<Rep, Period>(static_cast<Rep>(get_number()));
  }

  template <typename T>
  void get(std::optional<T>& item) {
    if (get_number() != 0) get(item.emplace());
  }

  template <typename T>
  void get(std::vector<T>& items) {
    items.clear();
    for (std::size_t left = get_size(); left > 0; --left) get(items.emplace_back());
  }

  template <typename Key, typename T>
  void get(std::map<Key, T>& items) {
    items.clear();
    for (std::size_t left = get_size(); left > 0; --left) {
      Key key{};
      get(key);
      get(items[key]);
    }
  }

  template <typename T>
  void get(T& item) {
    if constexpr (std::is_class_v<T>) {
      item.fields(*this);
    } else {
      item = static_cast<T>(get_number());
    }
  }

  std::string_view rest_;
};

template <typename T>
std::string encode(const T& item) {
  Encoder encoder;
  encoder(item);
  return encoder.take();
}

template <typename T>
T decode(std::string_view bytes) {
  T item{};
  Decoder decoder(bytes);
  decoder(item);
  decoder.require_end();
  return item;
}

// One message between two processes: a structure as an Encoder wrote it, and that structure's kType.
struct Message {
  std::uint8_t type = 0;
  std::string body;

  template <typename T>
  static Message of(const T& item) {
    return {T::kType, encode(item)};
  }

  template <typename T>
  T as() const {
    return decode<T>(body);
  }
};

}  // namespace millrace::launch

#include "wire/messages.hpp"

namespace mayfly::wire {
namespace {

template <class Item>
void put_list(std::string& out, const std::vector<Item>& list) {
  put(out, Number{std::ssize(list)});
  for (const Item& item : list) put(out, item);
}

template <class Item>
bool take_list(std::string_view& in, std::vector<Item>& list) {
  Number count = 0;
  if (!take(in, count)) return false;
  for (Number index = 0; index < count; ++index) {
    if (!take(in, list.emplace_back())) return false;
  }
  return true;
}

}  // namespace

void put(std::string& out, Number value) {
  const auto bits = static_cast<std::uint64_t>(value);
  for (unsigned byte = 0; byte < sizeof bits; ++byte) out += static_cast<char>(bits >> (8 * byte));
}

void put(std::string& out, bool value) { put(out, Number{value ? 1 : 0}); }

void put(std::string& out, const std::string& value) {
  put(out, Number{std::ssize(value)});
  out += value;
}

void put(std::string& out, const Texts& value) { put_list(out, value); }

void put(std::string& out, const Numbers& value) { put_list(out, value); }

bool take(std::string_view& in, Number& value) {
  if (in.size() < sizeof value) return false;
  std::uint64_t bits = 0;
  for (unsigned byte = 0; byte < sizeof value; ++byte) {
    bits |= std::uint64_t{static_cast<unsigned char>(in[byte])} << (8 * byte);
  }
  in.remove_prefix(sizeof value);
  value = static_cast<Number>(bits);
  return value >= 0;
}

bool take(std::string_view& in, bool& value) {
  Number number = 0;
  const bool read = take(in, number);
  value = number != 0;
  return read;
}

bool take(std::string_view& in, std::string& value) {
  Number size = 0;
  if (!take(in, size) || size > std::ssize(in)) return false;
  value = in.substr(0, static_cast<std::size_t>(size));
  in.remove_prefix(value.size());
  return true;
}

bool take(std::string_view& in, Texts& value) { return take_list(in, value); }

bool take(std::string_view& in, Numbers& value) { return take_list(in, value); }

}  // namespace mayfly::wire

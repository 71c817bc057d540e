#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compat/docker/body/field.hpp"

/// A table has a row for each field that an object may have, and the row says how the field is
/// treated. A field with a zero value is no request, whether it has a row or not.
namespace mayfly::compat::docker::body {

/// The function reads the field. It honours the value, lowers it or refuses it.
template <class Target>
using Read = void (*)(const Field& field, Target& target);

/// Like Read, for a field in which every value but null is a request.
template <class Target>
struct ReadEvenIfZero {
  Read<Target> read;
};

/// The policy's setting applies, and the client gets a warning with the reason.
struct Lowered {
  std::string_view reason;
};

/// The field changes nothing that a client could rely on.
struct Ignored {};

/// The field asks for what a sandbox never has.
struct Refused {
  std::string_view reason;
  std::string_view fix;
};

template <class Target>
struct Row {
  std::string_view name;
  std::variant<Read<Target>, ReadEvenIfZero<Target>, Lowered, Ignored, Refused> treatment;
};

template <class Target>
using Table = std::vector<Row<Target>>;

void lower(const Field& field, const Lowered& lowered);
void refuse(const Field& field, const Refused& refused);

/// The members of an object that have not been read yet. Their keys match in any case, as in Go's
/// JSON decoder. Two spellings of one key are refused.
class Members {
 public:
  explicit Members(const Field& object);

  /// Removes a member, and returns it under the given spelling of its name.
  [[nodiscard]] std::optional<Field> take(std::string_view name);
  /// Adds a member that was given in another object. It is refused if this one sets it too.
  void adopt(std::string_view name, const Field& field);
  /// Refuses each member that was not taken, unless its value is zero.
  void refuse_unknown() const;

 private:
  std::string prefix_;
  std::map<std::string, Field> by_folded_key_;
};

template <class Target>
void apply_row(const Row<Target>& row, const Field& field, Target& target) {
  if (field.is_null()) return;
  if (const auto* reader = std::get_if<ReadEvenIfZero<Target>>(&row.treatment)) {
    reader->read(field, target);
  }
  if (field.is_zero()) return;
  if (const auto* read = std::get_if<Read<Target>>(&row.treatment)) (*read)(field, target);
  if (const auto* lowered = std::get_if<Lowered>(&row.treatment)) lower(field, *lowered);
  if (const auto* refused = std::get_if<Refused>(&row.treatment)) refuse(field, *refused);
}

/// Reads the members in the order of the table's rows, and refuses those that have no row.
template <class Target>
void read_members(const Table<Target>& table, Members members, Target& target) {
  for (const Row<Target>& row : table) {
    if (const auto field = members.take(row.name)) apply_row(row, *field, target);
  }
  members.refuse_unknown();
}

}  // namespace mayfly::compat::docker::body

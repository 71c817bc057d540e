#include "lint/scripts/script.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/position.hpp"
#include "base/text.hpp"

namespace mayfly::linter::scripts {
namespace {

constexpr std::size_t checkpoint_spacing = 256;

}  // namespace

Script::Script(std::string_view text, std::string file) : text_(text), file_(std::move(file)) {
  Position position;
  for (std::size_t offset = 0; offset <= text.size(); offset += checkpoint_spacing) {
    checkpoints_.push_back(position);
    position = position_after(position, text.substr(offset, checkpoint_spacing));
  }
}

Position Script::position_at(std::size_t offset) const {
  offset = std::min(offset, text_.size());
  const std::size_t index = offset / checkpoint_spacing;
  const std::size_t start = index * checkpoint_spacing;
  return position_after(checkpoints_[index], text_.substr(start, offset - start));
}

Place Script::place_at(std::size_t offset) {
  last_offset_ = offset;
  count_value();
  return {.file = file_, .at = position_at(offset)};
}

void Script::count_value() {
  ++values_;
  if (values_ <= max_values) return;
  throw Unreadable(fmt::format("it has more than {} settings", max_values), last_offset_);
}

void Script::add(Container container) {
  if (model_.containers.size() == max_containers) {
    throw Unreadable(fmt::format("it starts more than {} containers", max_containers),
                     last_offset_);
  }
  model_.containers.push_back(std::move(container));
}

void Script::add_unchecked(Unchecked unchecked, const Place& place) {
  model_.unchecked.push_back({std::move(unchecked), place});
}

void Script::add_failure(const Unreadable& failure) {
  add_unchecked({.message = fmt::format("the script is not fully checked: {}", failure.what()),
                 .fix = "Correct or simplify the script here, or move the commands that start "
                        "containers to a file of their own."},
                {.file = file_, .at = position_at(failure.offset)});
}

Model Script::take_model() {
  // A command inside another one's argument is found first, although it starts later.
  std::ranges::stable_sort(model_.containers, {}, [](const Container& container) {
    return std::pair(container.place.at.line, container.place.at.column);
  });
  return std::move(model_);
}

bool contains_any(std::string_view text, std::string_view parts) {
  return std::ranges::any_of(split(parts, ' '),
                             [&](std::string_view part) { return contains(text, part); });
}

}  // namespace mayfly::linter::scripts

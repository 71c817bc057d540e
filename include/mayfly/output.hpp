#pragma once

#include <functional>
#include <string_view>

namespace mayfly {

enum class Stream { out, err };

/// Gets the guest's bytes as they arrive, on the thread that called run. It must not block for
/// long: the time counts against the run. A chunk may end inside a UTF-8 character.
using OutputCallback = std::function<void(Stream, std::string_view)>;

}  // namespace mayfly

#pragma once

#include <cstddef>

/// This process's end of a wire::OutputBuffer. One thread at a time may call these functions.
namespace mayfly::preload {

/// Gets ready to write to the buffer, and waits a few milliseconds for that at most. Returns false
/// if stdout is not a pipe of the supervisor's, or if that pipe does not become empty.
[[nodiscard]] bool open_buffer();

/// Makes open_buffer fail for the pipe that is stdout now. Any thread may call this at any time.
void give_up_this_pipe();

[[nodiscard]] bool is_stdout_empty();

/// Returns false, and adds nothing, if the bytes must go to the pipe instead. Call it only after
/// open_buffer has succeeded.
[[nodiscard]] bool add_to_buffer(const char* bytes, std::size_t size);

}  // namespace mayfly::preload

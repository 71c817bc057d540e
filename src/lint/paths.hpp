#pragma once

#include <string>
#include <string_view>

/// Functions on the paths of the files that the linter reads. An empty folder is the working one.
namespace mayfly::linter {

/// Removes "." and "name/.." from a path, without looking at the disk.
[[nodiscard]] std::string normal_path(const std::string& path);
/// Like normal_path, and it also removes a slash at the end.
[[nodiscard]] std::string clean_path(const std::string& path);
/// Returns the normal path to which `path` leads from the folder.
[[nodiscard]] std::string path_from(const std::string& folder, const std::string& path);
[[nodiscard]] std::string folder_of(std::string_view file);
[[nodiscard]] std::string_view file_name_of(std::string_view path);

/// Shortens the quoted path in a message to its file name. A known finding is recognised by its
/// message, which must not depend on the folder from which lint is run.
[[nodiscard]] std::string without_folder(std::string message, const std::string& path);

/// Returns the path that leads from the folder to `path`. It does not follow symbolic links.
[[nodiscard]] std::string relative_to(const std::string& folder, const std::string& path);
/// Whether the path is the folder or lies inside it, once symbolic links are followed.
[[nodiscard]] bool is_inside(const std::string& folder, const std::string& path);

/// Returns where a relative path leads from the folder, even if nothing is there. The links in an
/// absolute path are not followed, because they can differ on the host that runs the containers.
[[nodiscard]] std::string follow_links(const std::string& folder, std::string path);

/// Returns the root of the git work tree that holds a folder, or else the folder itself.
[[nodiscard]] std::string work_tree_or_self(const std::string& folder);

}  // namespace mayfly::linter

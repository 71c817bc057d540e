# Writes the source that mayfly_embed asks for.
set(rows "")
foreach(entry IN LISTS FILES)
  string(REGEX MATCH "^([^=]*)=(.*)$" _ "${entry}")
  set(name "${CMAKE_MATCH_1}")
  set(path "${CMAKE_MATCH_2}")
  file(SIZE "${path}" size)
  file(SHA256 "${path}" hash)
  file(READ "${path}" bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND rows "    {\"${name}\", {\"${bytes}\", ${size}}, \"${hash}\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"base/embedded.hpp\"
namespace mayfly {
EmbeddedFiles ${FUNCTION}() {
  static constexpr EmbeddedFile files[] = {\n${rows}  };
  return files;
}
}
")

#include "backend/containerd/messages.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <utility>

namespace mayfly::containerd {
namespace {

using FieldNumber = std::uint32_t;

// These field numbers are those of the .proto files in containerd's api/services and api/types.
constexpr FieldNumber request_name = 1;
constexpr FieldNumber any_type_url = 1;
constexpr FieldNumber any_value = 2;
constexpr FieldNumber map_key = 1;
constexpr FieldNumber map_value = 2;
constexpr FieldNumber version_reply_version = 1;
constexpr FieldNumber create_request_container = 1;
constexpr FieldNumber list_reply_containers = 1;
constexpr FieldNumber container_id = 1;
constexpr FieldNumber container_labels = 2;
constexpr FieldNumber container_image = 3;
constexpr FieldNumber container_runtime = 4;
constexpr FieldNumber container_spec = 5;
constexpr FieldNumber runtime_name = 1;
constexpr FieldNumber runtime_options = 2;
constexpr FieldNumber runc_options_binary_name = 6;
constexpr FieldNumber task_rootfs = 3;
constexpr FieldNumber task_stdin = 4;
constexpr FieldNumber task_stdout = 5;
constexpr FieldNumber task_stderr = 6;
constexpr FieldNumber mount_type = 1;
constexpr FieldNumber mount_source = 2;
constexpr FieldNumber mount_options = 4;
constexpr FieldNumber kill_signal = 3;
constexpr FieldNumber kill_all = 4;
constexpr FieldNumber get_reply_image = 1;
constexpr FieldNumber list_reply_images = 1;
constexpr FieldNumber image_name = 1;
constexpr FieldNumber image_target = 3;
constexpr FieldNumber descriptor_digest = 2;
constexpr FieldNumber read_reply_data = 2;

// A value is a string or an encoded message. Protobuf encodes both in the same way.
using Fields = std::vector<std::pair<FieldNumber, std::string>>;

std::string encode(const Fields& fields) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const auto& [number, value] : fields) writer.add_string(number, value);
  return bytes;
}

std::string encode_any(const char* type_url, const std::string& value) {
  return encode({{any_type_url, type_url}, {any_value, value}});
}

std::string encode_runtime(const Shim& shim) {
  if (shim.program.empty()) return encode({{runtime_name, shim.name}});
  const std::string options = encode({{runc_options_binary_name, shim.program}});
  return encode({{runtime_name, shim.name},
                 {runtime_options, encode_any("containerd.runc.v1.Options", options)}});
}

std::string encode_mount(const Overlay& overlay) {
  return encode({{mount_type, "overlay"},
                 {mount_source, "overlay"},
                 {mount_options, "lowerdir=" + overlay.lower},
                 {mount_options, "upperdir=" + overlay.upper},
                 {mount_options, "workdir=" + overlay.work}});
}

std::vector<std::string> repeated_field(std::string_view message, FieldNumber number) {
  std::vector<std::string> values;
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next(number, protozero::pbf_wire_type::length_delimited)) {
      values.push_back(reader.get_string());
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return values;
}

std::string field(std::string_view message, FieldNumber number) {
  std::vector<std::string> values = repeated_field(message, number);
  if (values.empty()) return "";
  return std::move(values.front());
}

}  // namespace

std::string request_by_name(const std::string& name) { return encode({{request_name, name}}); }

std::string create_container_request(const Container& container) {
  constexpr const char* spec_type = "types.containerd.io/opencontainers/runtime-spec/1/Spec";
  Fields fields{{container_id, container.name},
                {container_image, container.image},
                {container_runtime, encode_runtime(container.shim)},
                {container_spec, encode_any(spec_type, container.oci_spec)}};
  for (const auto& [key, value] : container.labels) {
    fields.emplace_back(container_labels, encode({{map_key, key}, {map_value, value}}));
  }
  return encode({{create_request_container, encode(fields)}});
}

std::string create_task_request(const std::string& name, const Fifos& fifos,
                                const std::optional<Overlay>& root) {
  Fields fields{{request_name, name},
                {task_stdin, fifos.input},
                {task_stdout, fifos.output},
                {task_stderr, fifos.errors}};
  if (root) fields.emplace_back(task_rootfs, encode_mount(*root));
  return encode(fields);
}

std::string kill_all_request(const std::string& name, std::uint32_t signal) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  writer.add_string(request_name, name);
  writer.add_uint32(kill_signal, signal);
  writer.add_bool(kill_all, true);
  return bytes;
}

std::string read_version(std::string_view reply) { return field(reply, version_reply_version); }

std::vector<Container> read_containers(std::string_view reply) {
  std::vector<Container> containers;
  for (const std::string& message : repeated_field(reply, list_reply_containers)) {
    Container container{.name = field(message, container_id)};
    for (const std::string& label : repeated_field(message, container_labels)) {
      container.labels[field(label, map_key)] = field(label, map_value);
    }
    containers.push_back(std::move(container));
  }
  return containers;
}

std::string read_image_digest(std::string_view reply) {
  const std::string image = field(reply, get_reply_image);
  const std::string target = field(image, image_target);
  return field(target, descriptor_digest);
}

std::map<std::string, std::string> read_image_digests(std::string_view reply) {
  std::map<std::string, std::string> digests;
  for (const std::string& image : repeated_field(reply, list_reply_images)) {
    digests[field(image, image_name)] = field(field(image, image_target), descriptor_digest);
  }
  return digests;
}

std::string read_blob_part(std::string_view reply) { return field(reply, read_reply_data); }

}  // namespace mayfly::containerd

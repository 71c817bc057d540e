#include "lint/classify.hpp"

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "lint/paths.hpp"
#include "policy/address.hpp"
#include "policy/scratch_paths.hpp"

namespace mayfly::linter {
namespace {

// Spells a mount's source in one way, so that it can be compared with the lists below.
std::string normalize_source(const Mount& mount) {
  std::string path = mount.source;
  std::ranges::replace(path, '\\', '/');
  path = clean_path(path);
  // From most project folders, four steps up reach the root.
  if (is_at_or_below(path, "../../../..") && !mount.is_inside_project) {
    path = clean_path("/" + path);
  }
  // /var/run is a link to /run.
  if (path.starts_with("/var/run")) path.erase(0, std::string_view("/var").size());
  return path;
}

// Whether the path is one of these, or lies inside one.
bool is_within(std::string_view path, std::initializer_list<std::string_view> folders) {
  return std::ranges::any_of(folders,
                             [&](std::string_view folder) { return is_at_or_below(path, folder); });
}

bool has_socket_name(std::string_view path) {
  return is_one_of(file_name_of(path),
                   "docker.sock docker.sock.raw docker.raw.sock containerd.sock podman.sock "
                   "crio.sock docker_engine");
}

// A rootless engine keeps its socket in /run/user/ID, or in a folder of its own there.
bool exposes_rootless_socket(std::string_view path) {
  if (!is_within(path, {"/run/user"})) return false;
  constexpr std::size_t parts_of_user_folder = 4;
  const std::vector<std::string_view> parts = split(path, '/');
  if (parts.size() <= parts_of_user_folder) return true;
  return is_one_of(parts[parts_of_user_folder], "docker podman containerd containerd-rootless");
}

bool exposes_engine_socket(std::string_view path) {
  // Docker Desktop's socket is in one of these two.
  if (path.ends_with("/.docker/run") || path.ends_with("/.docker/desktop")) return true;
  return has_socket_name(path) || path == "/run" || exposes_rootless_socket(path) ||
         is_within(path, {"/run/docker", "/run/containerd", "/run/podman", "/run/crio"});
}

bool is_harmless_file(std::string_view path) {
  return is_one_of(
      path, "/etc/localtime /etc/timezone /dev/null /dev/zero /dev/urandom /dev/random /dev/log");
}

bool is_system_path(std::string_view path, bool read_only) {
  // These are dangerous as a whole, although a single file in them may be harmless.
  constexpr std::string_view whole_folders =
      "/ /etc /usr /bin /sbin /lib /lib64 /var /var/lib /root /home /usr/bin /usr/sbin "
      "/usr/lib /usr/local /usr/src /usr/share";
  if (is_one_of(path, whole_folders)) return true;
  // Any part of these is dangerous, even to read.
  if (is_within(path, {"/proc", "/sys", "/dev", "/boot", "/lib/modules", "/var/lib/docker",
                       "/var/lib/containerd", "/var/lib/kubelet", "/etc/shadow", "/etc/sudoers",
                       "/etc/ssh"})) {
    return true;
  }
  // The remaining folders are dangerous only if the container can write to them.
  if (read_only) return false;
  if (is_within(path, {"/etc/letsencrypt", "/usr/src", "/usr/share"})) return false;
  return is_within(path, {"/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/var/spool/cron"});
}

bool is_credential_store(std::string_view file_name) {
  return is_one_of(file_name,
                   ".ssh .aws .kube .gnupg .azure gcloud .netrc .git-credentials .npmrc "
                   ".pypirc .vault-token");
}

bool is_absolute(std::string_view path) {
  const bool has_windows_drive = contains(path, ":");
  return path.starts_with('/') || path.starts_with('~') || has_windows_drive;
}

// Many projects keep their own Dockerfiles and settings in a folder of this name.
bool is_docker_login(std::string_view path) {
  if (path.ends_with(".docker/config.json")) return true;
  return is_absolute(path) && std::ranges::count(split(path, '/'), ".docker") > 0;
}

bool holds_credentials(std::string_view path) {
  if (is_docker_login(path)) return true;
  const std::vector<std::string_view> parts = split(path, '/');
  const bool is_under_homes = path.starts_with("/home/") || path.starts_with("/Users/");
  // "/home/NAME" has three parts, of which the first is empty.
  const bool is_home = path == "~" || (is_under_homes && parts.size() == 3);
  return is_home || std::ranges::any_of(parts, is_credential_store) ||
         is_within(path, {"/etc/kubernetes", "/etc/ssl/private", "/run/secrets"});
}

bool is_database_image(std::string_view image) {
  const std::string_view last_part = file_name_of(image.substr(0, image.find('@')));
  return is_one_of(last_part.substr(0, last_part.find(':')),
                   "postgres postgresql postgis pgvector timescaledb mysql mariadb percona mongo "
                   "mongodb redis valkey keydb memcached couchdb cassandra scylla elasticsearch "
                   "opensearch clickhouse clickhouse-server cockroach etcd influxdb neo4j qdrant "
                   "milvus weaviate");
}

// Whether anyone can get a name under the domain, as under "com", "co.uk" or "github.io".
bool is_public_suffix(std::string_view domain) {
  const std::vector<std::string_view> labels = split(domain, '.');
  if (labels.size() == 1) return true;
  const bool is_under_country = labels.size() == 2 && labels[1].size() == 2;
  if (is_under_country && is_one_of(labels[0], "co com org net ac gov")) return true;
  constexpr std::string_view hosting_domains =
      "amazonaws.com s3.amazonaws.com cloudfront.net googleapis.com appspot.com run.app "
      "azurewebsites.net windows.net blob.core.windows.net github.io githubusercontent.com "
      "herokuapp.com vercel.app netlify.app pages.dev workers.dev ngrok.io ngrok.app nip.io";
  return is_one_of(domain, hosting_domains);
}

}  // namespace

MountKind classify_mount(const Mount& mount) {
  const std::string path = normalize_source(mount);
  if (exposes_engine_socket(path)) return MountKind::socket;
  if (is_harmless_file(path)) return MountKind::project;
  // Whatever the source is called, a program that looks for the socket there expects an engine.
  const bool is_mayfly_socket = file_name_of(path) == "mayfly.sock";
  if (has_socket_name(mount.target) && !is_mayfly_socket) return MountKind::socket;
  if (is_system_path(path, mount.read_only)) return MountKind::system;
  if (holds_credentials(path)) return MountKind::credentials;
  return is_absolute(path) || mount.leaves_work_tree ? MountKind::host : MountKind::project;
}

bool is_on_every_interface(const Port& port) {
  return port.address.empty() || port.address == "0.0.0.0" || port.address == "::";
}

std::string_view service_behind(const Port& port, const std::vector<Text>& images) {
  // A wide range, such as one for media streams, has these ports in it only by chance.
  constexpr int widest_range = 10;
  const auto has_any = [&](std::initializer_list<int> numbers) {
    if (port.last - port.first > widest_range) return false;
    return std::ranges::any_of(
        numbers, [&](int number) { return number >= port.first && number <= port.last; });
  };
  if (has_any({2375, 2376})) return "the engine's API";
  // SQL Server, Oracle, etcd, MySQL, PostgreSQL, CouchDB, Qdrant, Redis, Neo4j, InfluxDB, ArangoDB,
  // Cassandra, Elasticsearch, memcached, Milvus, CockroachDB, MongoDB and RethinkDB.
  const bool is_database = has_any({1433, 1521, 2379, 3306, 5432, 5984, 6333, 6379, 7687, 8086,
                                    8529, 9042, 9200, 11211, 19530, 26257, 27017, 28015});
  const auto runs_database = [](const Text& image) { return is_database_image(image.value); };
  return is_database || std::ranges::any_of(images, runs_database) ? "a database" : "";
}

Reach classify_host(const std::string& host) {
  if (const auto address_kind = classify_address(host)) {
    if (address_kind == AddressKind::metadata) return Reach::metadata;
    if (address_kind == AddressKind::internal) return Reach::internal;
    return Reach::narrow;
  }
  const bool is_wildcard = host.starts_with('*');
  std::string_view domain = host;
  if (domain.starts_with("*.")) domain.remove_prefix(2);
  if (is_one_of(domain, "metadata metadata.google.internal metadata.goog instance-data")) {
    return Reach::metadata;
  }
  const std::string_view top_level = domain.substr(domain.rfind('.') + 1);
  if (is_one_of(top_level, "localhost local internal lan")) return Reach::internal;
  if (is_wildcard) return is_public_suffix(domain) ? Reach::wide : Reach::narrow;
  // A name without a dot is looked up on the local network.
  return contains(domain, ".") ? Reach::narrow : Reach::internal;
}

bool is_root(const std::string& user) {
  const std::string name = user.substr(0, user.find(':'));
  const bool is_zero = !name.empty() && name.find_first_not_of('0') == std::string::npos;
  return name == "root" || is_zero;
}

}  // namespace mayfly::linter

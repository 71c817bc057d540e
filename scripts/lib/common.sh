# shellcheck shell=bash
# Sourced by the scripts: messages, root rights and Debian packages.

# shellcheck disable=SC2034  # read by the scripts that source this file
build_packages=(g++ make cmake pkg-config libcurl4-openssl-dev nlohmann-json3-dev libyaml-cpp-dev
  libspdlog-dev libssl-dev libcli11-dev libexpected-dev libmicrohttpd-dev libarchive-dev
  libseccomp-dev libprotozero-dev libutfcpp-dev libgnutls28-dev)

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "this step needs root and there is no sudo; run it as root: $*"
  fi
}

# Installs those of the named packages that are missing.
install_packages() {
  local package missing=()
  command -v apt-get >/dev/null || die "this script needs apt; elsewhere, install the likes of: $*"
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing, as root: ${missing[*]}"
  # Scripts that run side by side take turns, because apt fails while another apt is at work.
  local in_turn=(as_root flock /var/lib/apt)
  "${in_turn[@]}" apt-get update -qq >&2 || say "some package lists could not be updated; going on"
  "${in_turn[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# Prints the Debian mirror that this machine uses, or nothing if it uses none.
debian_mirror() {
  # shellcheck disable=SC2016  # apt expands $(REPO_URI)
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p
}

# Prints the folder for what is slow to make and safe to delete.
cache_folder() {
  local folder=${MAYFLY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/mayfly}
  mkdir -p "$folder" && printf '%s\n' "$folder"
}

# shellcheck shell=bash
# Debian's Docker and gVisor programs, unpacked and not installed: installing docker.io would also
# start a system service that edits the firewall. Needs common.sh.

# Downloads runsc from bookworm-backports into the current folder, leaving apt's sources alone.
download_backported_runsc() {
  local options=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$PWD/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
    -o APT::Sandbox::User=root)
  mkdir -p lists/partial
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror)" \
    "bookworm-backports main" >sources.list
  apt-get "${options[@]}" update && apt-get "${options[@]}" download runsc
}

# unpack_programs FOLDER: fills FOLDER/usr/{bin,sbin}, once. Run it as root.
unpack_programs() (
  local into=$1 downloads deb packages=(docker.io containerd runc runsc)
  [ ! -e "$into/complete" ] || return 0
  say "unpacking Debian's ${packages[*]} into $into"
  apt-get update -qq >&2 || say "some package lists could not be updated; going on"
  # Debian 13 moved the docker command to a package of its own.
  if [[ $(apt-cache show docker-cli 2>/dev/null) == *Filename:* ]]; then packages+=(docker-cli); fi
  downloads=$(mktemp -d)
  trap 'rm -rf "$downloads"' EXIT
  cd "$downloads" || exit
  mkdir -p "$into" backports
  apt-get -qq -o APT::Sandbox::User=root download "${packages[@]}" >&2
  for deb in ./*.deb; do dpkg-deb -x "$deb" "$into"; done
  cp "$into/usr/bin/runsc" "$into/usr/bin/runsc-stable"
  # Debian 12's runsc is from 2022: slower, and ls and stat fail in it. That of forky and sid is built
  # with Go 1.26, and panics at random.
  if grep -qxE 'VERSION_CODENAME=(bookworm|forky)' /etc/os-release; then
    if (cd backports && download_backported_runsc >&2); then
      dpkg-deb -x backports/runsc_*.deb "$into"
    else
      say "bookworm-backports cannot be reached; using the release's own runsc"
    fi
  fi
  touch "$into/complete"
)

# /dev/kvm may exist even where no machine can run, so the CPU's flags are checked too.
has_kvm() { [ -e /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo; }

# Prints the path of Debian's cloud kernel. It is unpacked into the cache, and not installed.
cloud_kernel() (
  local folder
  folder=$(cache_folder)/kernel
  if [ ! -e "$folder/complete" ]; then
    mkdir -p "$folder" && cd "$folder" || exit
    apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-/ { print $2 }' |
      xargs apt-get -qq -o APT::Sandbox::User=root download >&2
    for deb in ./*.deb; do dpkg-deb -x "$deb" .; done
    rm ./*.deb && touch complete
  fi
  printf '%s\n' "$folder"/boot/vmlinuz-*
)

# Prints the path of promtool. Installing Debian's package would also start a Prometheus server.
unpacked_promtool() (
  local folder
  folder=$(cache_folder)/prometheus
  if [ ! -e "$folder/complete" ]; then
    mkdir -p "$folder" && cd "$folder" || exit
    # Debian 13 moved it to a package of its own.
    local package=prometheus
    if [[ $(apt-cache show promtool 2>/dev/null) == *Filename:* ]]; then package=promtool; fi
    apt-get -qq -o APT::Sandbox::User=root download "$package" >&2 || exit
    dpkg-deb -x ./*.deb . && rm ./*.deb && touch complete
  fi
  printf '%s\n' "$folder/usr/bin/promtool"
)

# Installs a conda-forge package into a folder of its name in the cache, if micromamba is there.
install_from_conda() {
  local folder
  folder=$(cache_folder)/$1
  if [ ! -d "$folder/bin" ] && command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$folder" -c conda-forge "$1" >&2
  fi
}

# Prints a PATH that has the named programs, from conda-forge where they are missing and micromamba
# is there. The tests of one that cannot be had skip, or in CI fail.
path_with_conda() {
  local program path=$PATH
  for program in "$@"; do
    if ! command -v "$program" >/dev/null && command -v micromamba >/dev/null; then
      install_from_conda "$program"
      path+=:$(cache_folder)/$program/bin
    fi
  done
  printf '%s\n' "$path"
}

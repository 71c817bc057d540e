# shellcheck shell=bash
# New Debian systems to try mayfly in. Needs common.sh, root, and the checkout as the working folder.

# new_debian SUITE TARGET [OPTION...]: a minimal system with this machine's mirror. TARGET and the
# options are mmdebstrap's.
new_debian() {
  local mirror
  install_packages mmdebstrap debian-archive-keyring git
  mirror=$(debian_mirror)
  say "making a new Debian $1"
  mmdebstrap --quiet --variant=minbase --include=ca-certificates \
    --customize-hook='upload /etc/hosts /etc/hosts' "${@:3}" "$1" "$2" ${mirror:+"$mirror"}
}

# copy_checkout FOLDER: the files as they are now, without what was built.
copy_checkout() {
  mkdir -p "$1"
  git ls-files --cached --others --exclude-standard -z |
    tar --null --files-from=- --ignore-failed-read -c | tar -x -C "$1"
}

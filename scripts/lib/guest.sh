# shellcheck shell=bash
# A QEMU machine with no network, in which tests run. Needs common.sh.

# make_guest_folder: sets `work` to a folder that is removed at exit, and `root` to the place in it
# for the machine's files. The caller fills that, and writes the machine's script to /run-tests.
make_guest_folder() {
  [ "$(id -u)" = 0 ] || die "it makes a root filesystem, so run it as root"
  work=$(mktemp -d /var/tmp/mayfly-guest-XXXXXX)
  trap 'rm -rf --one-file-system "$work"' EXIT
  root=$work/root
}

# run_guest DISK_SIZE LAST_LINE QEMU [OPTION...]: boots a disk with the files in `root`, and fails
# unless the machine prints LAST_LINE. A failure also shows the end of $work/console, if there is one.
run_guest() {
  local disk_size=$1 last_line=$2
  chmod +x "$root/run-tests"
  install_packages e2fsprogs
  mke2fs -q -t ext4 -O ^has_journal -d "$root" "$work/disk" "$disk_size"
  "${@:3}" -nodefaults -display none -no-reboot \
    -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" </dev/null | tee "$work/said"
  if ! grep -q "^$last_line" "$work/said"; then
    [ ! -e "$work/console" ] || tail "$work/console" >&2
    die "the tests failed"
  fi
}

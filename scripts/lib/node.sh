# shellcheck shell=bash
# Node.js 22, and the npm clients that the adapters are tested with. Needs common.sh.

has_node_22() { node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; }

# Puts the best node that can be had on the PATH. Debian 12's is too old for the clients, whose
# tests then skip, or in CI fail.
prepare_node() {
  local folder
  folder=$(cache_folder)/node
  if ! has_node_22 && command -v micromamba >/dev/null; then
    [ -x "$folder/bin/node" ] || micromamba create -q -y -p "$folder" -c conda-forge nodejs=22 >&2
    PATH=$folder/bin:$PATH
  fi
  command -v node >/dev/null || install_packages nodejs
  # Debian's newer node comes without npm. The clients' tests then skip too.
  command -v npm >/dev/null || return 0
  if has_node_22 && [ ! integration/clients/node_modules -nt integration/clients/package-lock.json ]; then
    npm ci --prefix integration/clients --ignore-scripts --no-audit --no-fund --loglevel=error >&2
  fi
}

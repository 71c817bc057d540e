name: mayfly lint
description: Checks mayfly policies, Compose projects, Docker configurations and scripts, and annotates the findings.
inputs:
  paths:
    description: Files or folders, one on each line.
    default: "."
  baseline:
    description: A policy; anything looser is an error.
    default: ""
  service:
    description: A glob of the Compose services that the baseline applies to.
    default: ""
  fail-on:
    description: error, warning or note.
    default: error
runs:
  using: composite
  steps:
    - name: Get mayfly from the PATH, else from this release's image, else by building it
      shell: bash
      env:
        # An action that is used by its path has no repository, and so the name is not valid.
        RELEASE_IMAGE: ghcr.io/${{ github.action_repository }}:${{ github.action_ref }}
      run: |
        if command -v mayfly; then exit 0; fi
        mkdir -p "$RUNNER_TEMP/mayfly"
        echo "$RUNNER_TEMP/mayfly" >>"$GITHUB_PATH"
        name=${RELEASE_IMAGE%:*}
        image=${name,,}:${RELEASE_IMAGE##*:}
        if docker image inspect "$image" &>/dev/null || docker pull --quiet "$image"; then
          # shellcheck disable=SC2016  # the script that is written expands these
          printf '#!/bin/bash\nexec docker run --rm --network none --user "$UID" -v "$PWD:$PWD:ro" -w "$PWD" %q "$@"\n' \
            "$image" >"$RUNNER_TEMP/mayfly/mayfly"
          chmod +x "$RUNNER_TEMP/mayfly/mayfly"
          exit 0
        fi
        . "$GITHUB_ACTION_PATH/scripts/lib/common.sh"
        install_packages "${build_packages[@]}"
        cmake -S "$GITHUB_ACTION_PATH" -B "$RUNNER_TEMP/mayfly"
        cmake --build "$RUNNER_TEMP/mayfly" --parallel "$(nproc)" --target mayfly_program
    - name: Lint
      shell: bash
      # Inputs pass through variables, so that none is read as shell.
      env:
        LINT_PATHS: ${{ inputs.paths }}
        LINT_BASELINE: ${{ inputs.baseline }}
        LINT_SERVICE: ${{ inputs.service }}
        LINT_FAIL_ON: ${{ inputs.fail-on }}
      run: |
        mapfile -t paths < <(grep . <<<"$LINT_PATHS")
        mayfly lint --format github --fail-on "$LINT_FAIL_ON" \
          ${LINT_BASELINE:+--baseline "$LINT_BASELINE"} ${LINT_SERVICE:+--service "$LINT_SERVICE"} \
          -- "${paths[@]}"

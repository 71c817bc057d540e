# shellcheck shell=bash
# Commands and flags come from --help, so they are those of the installed program.
_mayfly() {
  local word path=() current=${COMP_WORDS[COMP_CWORD]}
  local pattern='1,/^Subcommands:/d; s/^  \([a-z]*\) .*/\1/p'
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word =~ ^[a-z]+$ ]] || break
    path+=("$word")
  done
  [[ $current != -* ]] || pattern='s/^  \(-.,\)\{0,1\}\(--[a-z0-9-]*\).*/\2/p'
  mapfile -t COMPREPLY < <(compgen -W "$(mayfly "${path[@]}" --help 2>/dev/null | sed -n "$pattern")" -- "$current")
}
complete -o default -F _mayfly mayfly

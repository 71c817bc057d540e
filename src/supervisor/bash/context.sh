# shellcheck shell=bash
# Keeps a Bash context's variables, functions and directory from one run to the next.
#
# Each run is a new shell, which sources this file and then the run's code. So `exit` and `set -e`
# end only that run. This file loads the state, and has the shell save it as it exits.
# runner/steps.cpp sets the variables that are read here.

# The shell starts in the folder of the code's file, and returns there to open that file.
_mayfly_code_folder=$PWD
_mayfly_enter=${BASH_SOURCE[0]%/*}/enter.sh
# shellcheck disable=SC1090  # The linter checks that file by itself.
source "$_mayfly_enter"

_mayfly_file=$_MAYFLY_STATE_FILE
_mayfly_is_new=$_MAYFLY_NEW_CONTEXT
read -ra _mayfly_run_names <<<"$_MAYFLY_RUN_VARIABLES"
unset _MAYFLY_STATE_FILE _MAYFLY_NEW_CONTEXT _MAYFLY_RUN_VARIABLES

# The braces hide the function from `set -x`, and `&&` hides its status from `set -e`.
_mayfly_on_exit='{ _mayfly_save && :; } 9>&2 2>/dev/null'

_mayfly_is_kept() {
  case $1 in
    _mayfly_* | _ | BASH | BASHOPTS | BASHPID | BASH_* | COMP_WORDBREAKS | DIRSTACK | EPOCHREALTIME | \
      EPOCHSECONDS | EUID | FUNCNAME | GROUPS | HISTCMD | LINENO | OPTIND | PIPESTATUS | PPID | PWD | \
      POSIXLY_CORRECT | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID) return 1 ;;
  esac
  [[ ! -v _mayfly_hidden[$1] ]]
}

# A read-only variable is saved as a plain one, so that the script that made it can run again.
_mayfly_print_variable() {
  if [[ ${!1@a} != *r* ]]; then
    builtin declare -p "$1"
  elif [[ $(builtin declare -p "$1") =~ ^declare\ -([^r ]*)r([^ ]*)\ (.*) ]]; then
    local _mayfly_flags=${BASH_REMATCH[1]}${BASH_REMATCH[2]}
    builtin printf 'declare -%s %s\n' "${_mayfly_flags:--}" "${BASH_REMATCH[3]}"
  fi
}

# Prints the script that brings the present state back.
_mayfly_print_state() {
  local _mayfly_name
  builtin printf 'builtin cd -- %q || :\n' "$PWD"
  builtin umask -p
  builtin shopt -p
  for _mayfly_name in "${_mayfly_inherited[@]}"; do
    if _mayfly_is_kept "$_mayfly_name"; then builtin printf 'unset -v %s\n' "$_mayfly_name"; fi
  done
  for _mayfly_name in "${_mayfly_names[@]}"; do
    if _mayfly_is_kept "$_mayfly_name"; then _mayfly_print_variable "$_mayfly_name"; fi
  done
  builtin printf '%s\n' "${_mayfly_hidden[@]}"
  builtin declare -f
  builtin alias -p
  builtin printf '\n'
}

# Lists the names of variables in an array. A file saves the process that a pipe would need.
_mayfly_list_variables() {
  builtin compgen "$1" >|"$_mayfly_file.names" && builtin mapfile -t "$2" <"$_mayfly_file.names"
}

# When the shell exits inside a function, that function's variables still hide the global ones. Each
# `unset` removes one layer of them, down to the global variable, which is marked first.
_mayfly_remove_locals() {
  local _mayfly_name _mayfly_frame
  for _mayfly_name in "${_mayfly_names[@]}"; do
    _mayfly_is_kept "$_mayfly_name" || continue
    builtin declare -g -t "$_mayfly_name"
    for _mayfly_frame in "${FUNCNAME[@]}"; do
      [[ ${!_mayfly_name@a} == *t* ]] || builtin unset -v "$_mayfly_name"
    done
    builtin declare -g +t "$_mayfly_name"
  done
}

_mayfly_write_state() {
  _mayfly_list_variables -v _mayfly_names || return
  # Outside any function of the code's, the frames are this one, _mayfly_save and `source`.
  if ((${#FUNCNAME[@]} <= 3)); then
    _mayfly_print_state >|"$_mayfly_file"
  else
    (_mayfly_remove_locals && _mayfly_print_state >|"$_mayfly_file")
  fi
}

# Returns the status that it was called with, which the code's own EXIT trap may want to see.
_mayfly_save() {
  local _mayfly_status=$? -
  set +eu +o posix
  # After a syntax error in its first line, the code has not left its folder.
  # shellcheck disable=SC1090
  if [[ -v _MAYFLY_DIRECTORY ]]; then source "$_mayfly_enter"; fi
  if ! _mayfly_write_state; then
    : >|"$_mayfly_file"
    builtin echo "mayfly: /dev/shm is full, so this context's variables are lost" >&9
  fi
  return "$_mayfly_status"
}

# A run's own variables hide the context's for that run, and are not saved.
declare -A _mayfly_run_values=() _mayfly_hidden=()
for _mayfly_name in "${_mayfly_run_names[@]}"; do
  _mayfly_run_values[$_mayfly_name]=${!_mayfly_name-}
  unset -v "$_mayfly_name"
done
_mayfly_inherited=()
_mayfly_names=()
_mayfly_list_variables -e _mayfly_inherited || :

if [[ -z $_mayfly_is_new && -e $_mayfly_file ]]; then
  # shellcheck disable=SC1090  # An earlier run wrote this file.
  source "$_mayfly_file"
elif [[ -z $_mayfly_is_new ]]; then
  echo "mayfly: this context's file in /dev/shm was removed, so its variables are gone" >&2
else
  : >|"$_mayfly_file"
fi

for _mayfly_name in "${_mayfly_run_names[@]}"; do
  _mayfly_hidden[$_mayfly_name]=$(builtin declare -p "$_mayfly_name" 2>/dev/null || :)
  builtin export "$_mayfly_name=${_mayfly_run_values[$_mayfly_name]}"
done

# If the code sets an EXIT trap of its own, the state is saved before that trap runs.
trap() {
  { local -; set +x; } 2>/dev/null
  # shellcheck disable=SC2064  # The arguments are the caller's, and must be expanded now.
  builtin trap "$@" || return
  # When this function returns, Bash brings a removed ERR trap back, but not an emptied one.
  if [[ ${1-} == - && " $* " == *" ERR "* ]]; then builtin trap '' ERR; fi
  if [[ $BASHPID != "$$" ]]; then return; fi
  # This prints a command whose third word is the trap's text.
  builtin eval "set -- $(builtin trap -p EXIT)"
  # shellcheck disable=SC2064
  [[ ${3-} == "$_mayfly_on_exit"* ]] || builtin trap -- "$_mayfly_on_exit"$'\n'"${3-}" EXIT
}

# shellcheck disable=SC2064
builtin trap -- "$_mayfly_on_exit" EXIT

_MAYFLY_DIRECTORY=$PWD
_mayfly_oldpwd=${OLDPWD-}
builtin cd -- "$_mayfly_code_folder" || builtin exit 126

# shellcheck shell=bash
# Goes from the folder of the code's file to the run's working directory. runner/code_placement.cpp
# makes this the code's first command. In a context, context.sh says what OLDPWD was before.

builtin cd -- "$_MAYFLY_DIRECTORY" || builtin exit 126
if [[ -n ${_mayfly_oldpwd-} ]]; then OLDPWD=$_mayfly_oldpwd; else builtin unset -v OLDPWD; fi
builtin unset -v _MAYFLY_DIRECTORY

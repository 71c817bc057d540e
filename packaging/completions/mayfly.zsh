#compdef mayfly
# Commands and flags come from --help, so they are those of the installed program.
local word pattern='/^Subcommands:/,$s/^  \([a-z]*\) .*/\1/p'
local -a command
for word in ${words[2,CURRENT-1]}; do
  [[ $word =~ '^[a-z]+$' ]] || break
  command+=($word)
done
[[ $PREFIX != -* ]] || pattern='s/^  \(-.,\)\{0,1\}\(--[a-z0-9-]*\).*/\2/p'
compadd -- $(mayfly $command --help 2>/dev/null | sed -n $pattern) || _files

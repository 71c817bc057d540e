# Commands and flags come from --help, so they are those of the installed program.
function __mayfly_words
    set -l command
    for word in (commandline -opc)[2..]
        string match -qr '^[a-z]+$' -- $word; or break
        set -a command $word
    end
    mayfly $command --help 2>/dev/null | string replace -fr '^  (?:-.,)?([a-z0-9-]{3,}).*' '$1'
end
complete -c mayfly -a '(__mayfly_words)'

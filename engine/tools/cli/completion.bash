# Bash completion for siftkv. It reads --help, so it always matches the installed command.

_siftkv() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 words help
    local command=${COMP_WORDS[1]} command_size=1
    COMPREPLY=()

    if [[ $command == filter ]] && ((COMP_CWORD > 1)); then
        command+=" ${COMP_WORDS[2]}" command_size=2
    fi
    if ((COMP_CWORD <= command_size)); then
        words=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  //p')
        if ((command_size == 2)); then
            words=$(sed -n 's/^filter \([^ ]*\).*/\1/p' <<<"$words")
        else
            words="$(cut -d ' ' -f 1 <<<"$words" | uniq) --version"
        fi
        mapfile -t COMPREPLY < <(compgen -W "$words --help" -- "$current")
        return
    fi

    [[ " ${COMP_WORDS[*]:1:COMP_CWORD-1} " == *" -- "* ]] && return
    if [[ $previous == = ]]; then # bash splits --format=csv into three words
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    # shellcheck disable=SC2086 # a command may be two words
    help=$("$program" $command --help 2>/dev/null | sed -n '/^Options:/,/^$/s/^  --/--/p')
    if [[ $current == -* ]]; then
        words="$(cut -d ' ' -f 1 <<<"$help") --help"
    elif [[ $previous =~ ^--[a-z-]+$ ]]; then
        words=$(sed -n "s/^$previous \([^ ]*|[^ ]*\).*/\1/p" <<<"$help" | tr '|' ' ')
    fi
    # With no match, bash offers file names.
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$current")
}

complete -o default -o bashdefault -F _siftkv siftkv

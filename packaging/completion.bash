# shellcheck shell=bash
# Completion for stallblame. Whatever it leaves empty falls back on file names.

_stallblame_flags() {
    local cover='--range --from --to --last --job --own --skip --source --step'
    local show='--all --group-by --kernels --threads --stacks'
    case $1 in
    run) echo "--output --cupti --max-size --hang-after --metrics $cover $show" ;;
    report) echo "--format --fold-by --schema --output $cover $show" ;;
    gather) echo "--format --timeout --output $cover $show" ;;
    diff) echo "--format --all $cover" ;;
    check) echo "--forbid --budget --idle-budget --max-stall --median-step --p99-step --baseline --allow --allow-incomplete $cover" ;;
    top) echo '--interval --once --last --metrics --own --skip --step' ;;
    doctor) echo '--output --timeout' ;;
    esac
}

_stallblame_values() {
    case $1$2 in
    report--format) echo text json html perfetto folded openmetrics ;;
    gather--format) echo text json html openmetrics ;;
    diff--format) echo text json ;;
    report--fold-by) echo wait launch idle ;;
    *--group-by) echo line kernel range ;;
    *--job) echo last all ;;
    *--source) echo marks ;;
    *--forbid) "${COMP_WORDS[0]}" check --help 2>/dev/null | sed -n '/^Rules:/,/^$/{/^ /p}' ;;
    esac
}

_stallblame_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

_stallblame() {
    local commands='run report gather diff check top doctor'
    local word=${COMP_WORDS[COMP_CWORD]} command=run flag='' i=1
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        [[ $word == -* ]] && commands="--help --version $(_stallblame_flags run)"
        _stallblame_offer -W "$commands"
        return
    fi
    if [[ " $commands " == *" ${COMP_WORDS[1]} "* ]]; then
        command=${COMP_WORDS[i++]}
    fi

    # Finds the flag that awaits a value, or where run's program starts. Bash splits at '='.
    for (( ; i < COMP_CWORD; i++)); do
        case $flag:${COMP_WORDS[i]} in
        ?*:=) ;;
        ?*:*) flag='' ;;
        :--all | :--allow-incomplete | :--cupti | :--kernels | :--once | :--schema | :--stacks | :--threads | :--) ;;
        :-*) flag=${COMP_WORDS[i]} ;;
        *) [[ $command == run ]] && return ;;
        esac
    done

    if [[ $flag ]]; then
        word=${word#=}
        _stallblame_offer -W "$(_stallblame_values "$command" "$flag")"
    elif [[ $word == -* ]]; then
        _stallblame_offer -W "--help $(_stallblame_flags "$command")"
    elif [[ $command == run || $command == doctor ]] && [[ $word && $word != */* ]]; then
        _stallblame_offer -c
    fi
}

complete -o default -F _stallblame stallblame

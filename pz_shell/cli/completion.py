"""Shell completion. Each script only passes the line to `pz __complete`, so it never goes stale.

The answer is a line that says `words`, `files` or `folders`, then a line for each word: it, a tab, its description.
"""

import inspect
import os
from pathlib import Path

from pz_pure.completion import Choices, Usage, offer, words_of

_BASH = r"""_pz() {
    local kind word about
    COMPREPLY=()
    {
        read -r kind
        while IFS=$'\t' read -r word about; do
            [[ $COMP_WORDBREAKS == *=* ]] && word=${word#--*=}
            COMPREPLY+=("$word")
        done
    } <<< "$(command pz __complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)"
    case $kind in
        files) compopt -o default 2>/dev/null ;;
        folders) compopt -o dirnames 2>/dev/null ;;
    esac
    return 0
}
complete -F _pz pz"""
_ZSH = r"""#compdef pz
_pz() {
    local -a answer choices
    answer=("${(@f)$(command pz __complete "${(j: :)words[1,CURRENT-1]} $PREFIX" 2>/dev/null)}")
    case $answer[1] in
        files) compset -P '--*='; _files ;;
        folders) compset -P '--*='; _files -/ ;;
        *)
            choices=("${(@)${(@)answer[2,-1]%$'\t'}/$'\t'/:}")
            _describe pz choices
            ;;
    esac
}
if [[ $funcstack[1] == _pz ]]; then
    _pz "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
    compdef _pz pz
fi"""
_FISH = r"""function __pz_complete
    set -l answer (command pz __complete (commandline -cp | string collect) 2>/dev/null)
    switch "$answer[1]"
        case files
            complete -C "__pz_paths "(commandline -ct)
        case folders
            complete -C "__pz_paths "(commandline -ct) | string match '*/'
        case words
            string join \n -- $answer[2..-1]
    end
end
complete -c pz -f -a '(__pz_complete)'"""
SCRIPTS = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}


def answer(line: str) -> str:
    from pz_shell.cli import manual
    from pz_shell.cli.verbs import VERBS

    verbs = {
        name: Usage((inspect.getdoc(verb) or "").split("\n")[0], manual.positionals_of(name), manual.flags_of(name))
        for name, verb in VERBS.items()
    }
    kind, choices = offer(words_of(line), verbs, _templates, _pipelines, _environments)
    return "\n".join([kind, *(f"{word}\t{about}" for word, about in choices.items())])


def _templates() -> Choices:
    from pz_shell.api.scaffold import templates

    return {each.id: each.summary for each in templates()}


def _pipelines(project: str) -> Choices:
    """Only file names are read. One that is not a pipeline's name never reaches the shell."""
    found = []
    for _, folders, files in os.walk(Path(os.path.expanduser(project), "pipelines")):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [name[: -len(".sql")] for name in files if name.lower().endswith(".sql")]
    return {name: "" for name in sorted(found) if name.isascii() and name.isidentifier()}


def _environments(project: str) -> Choices:
    from pz_pure.project.environments import name_problem

    names = (file.name.removeprefix(".env.") for file in Path(os.path.expanduser(project)).glob(".env.*"))
    return {name: "" for name in sorted(names) if not name_problem(name)}

# Finds what would go with the tree and is in no snapshot: "gap" for work, "ignored" for the rest.

# Surveys the submodule in the folder $1, which is $2 from the top.
survey_submodule() (
    case $1 in \"*) echo_line "gap the submodule $2" && exit ;; esac
    cd "./$1" 2>/dev/null || exit 0
    if [ ! -e .git ]; then
        [ -z "$(ls -A)" ] || echo_line "gap files in the submodule $2"
        exit
    fi
    if [ -n "$(git status --porcelain -uall --ignore-submodules=all 2>&1)" ]; then
        echo_line "gap uncommitted changes in the submodule $2"
    fi
    if git rev-list --all --reflog --not --remotes | store cat-file --batch-check |
        grep -q ' missing$'; then
        echo_line "gap commits in the submodule $2"
    fi
    git ls-tree -r -d HEAD | submodules | while IFS=$TAB read -r _ path; do
        survey_submodule "$path" "$2/$path" </dev/null
    done
)

# Lists the first ignored files, and ignored folders with a slash at the end.
ignored() {
    shadow ls-files --others --ignored --directory --exclude-standard 2>/dev/null | sed 10000q
}

# Surveys the tree whose snapshot is $1.
survey() (
    ignored >"$SHADOW/ignored" &
    # The shell splits a long list far faster than `read` takes it in.
    set -f
    IFS='
'
    for entry in $(shadow ls-tree -r -d "$1"); do
        path=${entry#*"$TAB"}
        case $entry in
            160000*) survey_submodule "$path" "$path" </dev/null ;;
            *) [ ! -e "$path/.git" ] || echo_line "gap the history of the repository in $path" ;;
        esac
    done
    while IFS= read -r path; do
        survey_submodule "$path" "$path" </dev/null
    done <"$SHADOW/nested"
    wait
    sed 's/^/ignored /' "$SHADOW/ignored"
)

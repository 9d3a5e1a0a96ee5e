# Makes a snapshot in the shadow, and sets `head`, `tree` and `commit`. It changes nothing else, and
# writes a line "gap WORDS" for whatever it leaves out.
#   LAST, START  what stands in for a HEAD that has no commit
rm -f "$SHADOW/index.lock"

commit_of() { "$1" rev-parse -q --verify "$2^{commit}"; }
head=$(commit_of agent HEAD) || head=$(commit_of shadow "$LAST") || head=$START

# The index starts from HEAD every time, so that a file which is now ignored drops out. It keeps
# what it knows of unchanged files, and they are not read again.
start_index() {
    shadow diff-index --cached --quiet --ignore-submodules=none "$head" ||
        shadow read-tree --reset -i "$head"

    # What a sparse checkout leaves out is not deleted. Git still looks at such a file if it exists.
    if [ -f "$PRIVATE/info/sparse-checkout" ]; then
        agent ls-files -t -s | sed -n 's/^S //p' >"$SHADOW/sparse"
        shadow update-index --index-info <"$SHADOW/sparse"
        sed "s/^[^$TAB]*$TAB//" "$SHADOW/sparse" | shadow update-index --skip-worktree --stdin
    fi
}

add_all() { shadow -c core.sparseCheckout=true add -A --sparse --ignore-errors 2>"$SHADOW/errors"; }
is_submodule() { shadow config -f .gitmodules --fixed-value --get-regexp '\.path$' "$1" >/dev/null 2>&1; }
was_submodule() { [ -f "$1/.git/sybra" ]; }

# Git adds a nested repository as plain files once the index has an entry under its folder.
open_nested() {
    for _ in 1 2 3 4 5 6 7 8; do
        shadow ls-files --others --exclude-standard 2>/dev/null |
            sed -n 's|/\("\{0,1\}\)$|\1|p' >"$SHADOW/nested"
        opened=
        while IFS= read -r path; do
            if is_submodule "$path" || was_submodule "$path"; then continue; fi
            echo_line "gap the history of the repository in $path"
            case $path in
                \"*) placeholder="${path%\"}/.sybra-placeholder\"" ;;
                *) placeholder="$path/.sybra-placeholder" ;;
            esac
            echo_line "100644 $head 0$TAB$placeholder" | shadow update-index --index-info
            opened=yes
        done <"$SHADOW/nested"
        [ -n "$opened" ] || break
    done
}

# Git warns of each nested repository, so a tree that it adds in silence needs no search for them.
start_index
: >"$SHADOW/nested"
if ! add_all || [ -s "$SHADOW/errors" ]; then
    start_index
    open_nested
    # Exit code 1 means that some files were left out. A file that vanishes meanwhile is fatal.
    tries=0
    until add_all; do
        [ $? != 1 ] || break
        tries=$((tries + 1))
        if [ $tries = 50 ] || grep -q filter "$SHADOW/errors"; then
            cat "$SHADOW/errors" >&2
            exit 1
        fi
    done
    sed -n -e "s/^error: unable to index file /gap the file /p" \
        -e "s/^error: unable to add \(.*\) to index/gap the file \1/p" \
        -e "s/^warning: could not open directory \(.*\): Permission.*/gap the folder \1/p" \
        "$SHADOW/errors"
fi

# A submodule that upstream has dropped or moved, and that is merely still on disk, is no change.
while IFS= read -r path; do
    is_submodule "$path" || shadow update-index --force-remove -- "$path"
done <"$SHADOW/nested"
if [ -f .gitmodules ]; then
    shadow diff-index --cached --ignore-submodules=none "$head" |
        sed -n 's/^:160000 160000 [^ ]* \([^ ]*\) M/\1/p' |
        while IFS=$TAB read -r commit path; do
            store cat-file -e "$commit" 2>/dev/null || continue
            ! git -C "./$path" log -g -1 --format=%gs 2>/dev/null | grep -q '^commit' || continue
            agent ls-files -s -- ":(literal)$path" | sed -n "/ 0$TAB/p" |
                shadow update-index --index-info
        done
fi

tree=$(shadow write-tree)
commit=$head
merging=$(commit_of agent MERGE_HEAD) || merging=
if [ -n "$merging" ] || [ "$tree" != "$(shadow rev-parse "$head^{tree}")" ]; then
    unmerged=${merging:+$(agent ls-files --unmerged | sed 200q)}
    commit=$(as_sybra shadow commit-tree -p "$head" ${merging:+-p "$merging"} \
        -m 'Uncommitted work' ${unmerged:+-m "$unmerged"} "$tree")
fi

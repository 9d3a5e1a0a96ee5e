# What every script starts with. Each runs in a jail, in the tree, and is given:
#   PRIVATE  the agent's git directory
#   SHADOW   the git directory that snapshots are made with, which the agent never sees
#   STORE    the base store
set -eu
TAB=$(printf '\t')

agent() { git --git-dir="$PRIVATE" --work-tree=. "$@"; }
shadow() { GIT_SHALLOW_FILE="$STORE/shallow" git --git-dir="$SHADOW" --work-tree=. "$@"; }
store() { git --git-dir="$STORE" "$@"; }

# Runs a command whose commits have the same id whenever they have the same content.
as_sybra() (
    export GIT_AUTHOR_NAME=Sybra GIT_AUTHOR_EMAIL=sybra@localhost
    export GIT_COMMITTER_NAME=Sybra GIT_COMMITTER_EMAIL=sybra@localhost
    export GIT_AUTHOR_DATE='@946684800 +0000' GIT_COMMITTER_DATE='@946684800 +0000'
    "$@"
)

# Unlike `echo`, it leaves backslashes alone.
echo_line() { printf '%s\n' "$1"; }

# Tells the agent's git where the copied history now ends.
share_boundary() {
    [ ! -f "$STORE/shallow" ] || cat "$STORE/shallow" >"$PRIVATE/shallow"
}

# Reads a pack from standard input.
receive() {
    share_boundary
    agent unpack-objects -q
}

# Turns the output of `ls-tree` into a line of "commit<tab>path" for each submodule.
submodules() { sed -n 's/^160000 commit //p'; }

# Checks out the commits that a tree names in its submodules. One with edits in the way stays put.
update_submodules() {
    submodules | while IFS=$TAB read -r commit path; do
        [ -e "$path/.git" ] || continue
        (
            cd "./$path"
            [ "$(git rev-parse HEAD)" = "$commit" ] || git checkout -q --detach "$commit"
            git ls-tree -r -d HEAD | update_submodules
        ) </dev/null || true
    done
}

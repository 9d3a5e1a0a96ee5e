# Does the same to the tree, of which stage.sh has just made a snapshot.

# Lists how the tree $2 differs from $1, as lines of "MODE ID<tab>PATH<tab>".
changes() { shadow diff-tree -r "$1" "$2" | sed "s/^[^ ]* \([^ ]*\) [^ ]* \([^ ]*\) .\(.*\)/\1 \2\3$TAB/"; }

# Passes on the lines whose paths are in the list $1, or with -v those that are not.
also_in() {
    { sed "s/^[^$TAB]*//" "$SHADOW/$1" && echo "$TAB$TAB"; } >"$SHADOW/paths"
    shift
    grep -F -f "$SHADOW/paths" "$@" || true
}
first_path() { sed -n "1s/^[^$TAB]*$TAB\(.*\)$TAB/\1/p"; }

changes "$old_tree" "$tree" >"$SHADOW/outside"
changes "$old_tree" "$new_tree" >"$SHADOW/inside"
clash=$(only_in inside outside | also_in outside | first_path)
merged=$(
    export GIT_INDEX_FILE="$SHADOW/merging"
    shadow read-tree "$tree"
    also_in outside -v <"$SHADOW/inside" | sed "s/$TAB\$//" | sort | shadow update-index --index-info
    shadow write-tree
)

# Where one side has made a file and the other a folder, one would replace the other.
replaced=$(changes "$tree" "$merged" | also_in inside -v | first_path)
[ -z "$clash$replaced" ] || set_aside files "$new_commit" "${replaced:-$clash}"

# Git refuses to overwrite a file that has been edited since the snapshot.
[ -n "$replaced" ] || shadow read-tree -m -u "$tree" "$merged"

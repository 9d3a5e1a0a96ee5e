# Puts the files at NEW_TREE and HEAD at NEW_HEAD, after reading a pack that holds them.
#   INDEX    if set, an index that lists every file which is there now and not ignored
#   LENDERS  object folders beside which Git LFS finds more files
#   MERGING  if set, the commit that the snapshot NEW_COMMIT was in the middle of merging
#   RESUME   if set, the files are being brought back to the HEAD that they were taken from
receive
rm -f "$PRIVATE/index.lock"
[ -z "$INDEX" ] || cp -pf "$INDEX" "$PRIVATE/index"

# If the tree was deleted by hand, the agent can have committed since the last snapshot.
if [ -n "$RESUME" ] && head=$(agent rev-parse -q --verify 'HEAD^{commit}'); then
    [ "$head" = "$NEW_HEAD" ] || NEW_TREE=$head MERGING=
    NEW_HEAD=
fi

(
    export GIT_ALTERNATE_OBJECT_DIRECTORIES="$LENDERS"
    agent read-tree --reset -u "$NEW_TREE"
)
if [ -n "$NEW_HEAD" ]; then
    # A rebase detaches HEAD, and notes the branch that it was on.
    branch=$(cat "$PRIVATE"/rebase-*/head-name 2>/dev/null) || true
    case $branch in refs/heads/*) agent symbolic-ref HEAD "$branch" ;; esac
    rm -rf "$PRIVATE/rebase-merge" "$PRIVATE/rebase-apply" "$PRIVATE/sequencer"
    rm -f "$PRIVATE/MERGE_HEAD"
    agent reset -q ${MERGING:+--soft} "$NEW_HEAD" --
elif [ -z "$MERGING" ]; then
    agent reset -q HEAD -- .
fi
if [ -n "$MERGING" ]; then
    echo "$MERGING" >"$PRIVATE/MERGE_HEAD"
    # Each line of the message is an unmerged entry. Mode 0 drops the merged one.
    agent cat-file commit "$NEW_COMMIT" | grep "$TAB" >"$PRIVATE/unmerged" || true
    sed 's/^[0-7]*/0/' "$PRIVATE/unmerged" | cat - "$PRIVATE/unmerged" | agent update-index --index-info
    rm "$PRIVATE/unmerged"
fi
[ ! -f .gitmodules ] || agent ls-tree -r -d "$NEW_TREE" | update_submodules

# Does the same to the agent's git directory. Whatever has also changed here since OLD stays as it
# is, and the parcel's version goes on a branch under ASIDE. Writes a line "note WORDS" for each.
{ text_of "$NEW" objects && agent for-each-ref --format='^%(objectname)'; } |
    shadow pack-objects --revs --stdout --quiet --local | agent unpack-objects -q
text_of "$NEW" work >"$SHADOW/work" && read -r new_commit new_tree <"$SHADOW/work"
text_of "$OLD" work >"$SHADOW/work" && read -r _ old_tree <"$SHADOW/work"
for number in 1 2; do
    from=$(id_of "$OLD" "lfs-$number")
    # Another copy of the work may still need a file that this one has dropped.
    [ "$from" = "$(id_of "$NEW" "lfs-$number")" ] || follow "lfs-$number" "$PRIVATE/lfs/objects" ''
done

set_aside() {
    agent update-ref "refs/heads/$ASIDE/$1" "$2"
    echo_line "note $3 changed both inside and outside the sandbox; the sandbox's version is on the branch $ASIDE/$1"
}
# If anything below fails, the work is kept all the same.
trap '[ $? = 0 ] || agent update-ref "refs/heads/$ASIDE/files" "$new_commit"' EXIT

for side in old:"$OLD" new:"$NEW"; do
    for entry in refs stashes; do text_of "${side#*:}" $entry >"$SHADOW/${side%:*}-$entry"; done
done
value_of() { agent rev-parse -q --verify "$1" || true; }
listed() { while read -r id name; do [ "$name" != "$2" ] || echo "$id"; done <"$SHADOW/$1-refs"; }
only_in() { { cat "$SHADOW/$2" && echo -; } | grep -Fvx -f - "$SHADOW/$1" || true; }

only_in old-refs new-refs | while read -r id name; do
    [ -n "$(listed new "$name")" ] || agent update-ref --no-deref -d "$name" "$id" 2>/dev/null || true
done
only_in new-refs old-refs | while read -r id name; do
    [ "$(value_of "$name")" = "$id" ] ||
        agent update-ref -m 'moved in the sandbox' "$name" "$id" "$(listed old "$name")" 2>/dev/null ||
        ! commit=$(agent rev-parse -q --verify "$id^{commit}") ||
        set_aside "${name#refs/}" "$commit" "$name"
done

only_in new-stashes old-stashes | while read -r id subject; do
    agent rev-list -g refs/stash -- 2>/dev/null | grep -qx "$id" || agent stash store -q -m "$subject" "$id"
done
only_in old-stashes new-stashes | while read -r id _; do
    line=$(agent rev-list -g refs/stash -- 2>/dev/null | sed -n "/^$id\$/{=;q;}")
    [ -z "$line" ] || agent stash drop -q "stash@{$((line - 1))}"
done

new_head=$(text_of "$NEW" head)
if has_changed head && [ "$(cat "$PRIVATE/HEAD")" != "$new_head" ]; then
    if [ "$(cat "$PRIVATE/HEAD")" != "$(text_of "$OLD" head)" ]; then
        set_aside files "$new_commit" HEAD
    elif [ "${new_head#ref: }" != "$new_head" ]; then
        agent symbolic-ref HEAD "${new_head#ref: }"
    else
        agent update-ref --no-deref HEAD "$new_head"
    fi
fi

# An index and a merge make sense only on the commit that they were made on.
case $new_head in ref:*) new_head=$(listed new "${new_head#ref: }") ;; esac
if [ "$(value_of HEAD)" = "$new_head" ]; then
    follow state "$PRIVATE" "$(id_of "$OLD" state)"
    for name in rebase-apply rebase-merge sequencer; do
        [ -n "$(id_of "$NEW" "state/$name")" ] || [ -z "$(id_of "$OLD" "state/$name")" ] ||
            rm -rf "${PRIVATE:?}/$name"
    done
    if has_changed index; then
        text_of "$NEW" index >"$PRIVATE/index.new"
        mv "$PRIVATE/index.new" "$PRIVATE/index"
    fi
fi

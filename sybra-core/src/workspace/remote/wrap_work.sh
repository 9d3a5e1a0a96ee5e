# Adds the agent's git directory, and the snapshot that stage.sh has made, to the parcel.
[ -z "$SURVEY" ] || survey "$tree" | sed -n 's/^gap \(files in .*\)/note the sandbox has closed with \1 in it/p' >&2
echo "$commit $tree" | add_text work

agent for-each-ref --format='%(objectname) %(refname)' | sed '/ refs\/stash$/d' >"$SHADOW/listed"
add_text refs <"$SHADOW/listed"
add_text head <"$PRIVATE/HEAD"
agent log -g --format='%H %gs' refs/stash -- 2>/dev/null | sed '1!G;h;$!d' >"$SHADOW/stashes"
add_text stashes <"$SHADOW/stashes"

# The index changes whenever git looks at the files. Only a change to what it lists counts.
staged=$(agent ls-files --stage -t | plain hash-object --stdin)
if [ "$staged" != "$(cat "$SHADOW/staged" 2>/dev/null)" ] && [ -f "$PRIVATE/index" ]; then
    cp "$PRIVATE/index" "$SHADOW/agents-index"
    echo "$staged" >"$SHADOW/staged"
fi
[ ! -f "$SHADOW/agents-index" ] || add_text index <"$SHADOW/agents-index"

rm -rf "$SHADOW/state"
mkdir "$SHADOW/state"
for name in $STATE; do
    [ ! -e "$PRIVATE/$name" ] || cp -R "$PRIVATE/$name" "$SHADOW/state"
done
add_folder state "$SHADOW/state"
add_folder lfs-1 "$PRIVATE/lfs/objects"
add_folder lfs-2 "$SHADOW/lfs/objects"

{
    printf '%s\n' "$commit" "$tree" "$START"
    sed 's/ .*//' "$SHADOW/listed" "$SHADOW/stashes"
    cat "$SHADOW"/state/*_HEAD 2>/dev/null || true
    agent diff-index --cached --no-abbrev "$head" -- | sed '/^:[^ ]* 160000/d; s/^[^ ]* [^ ]* [^ ]* \([^ ]*\).*/\1/'
    agent ls-files --unmerged | sed '/^160000/d; s/^[^ ]* \([^ ]*\).*/\1/'
} | present | add_text objects

# Sends the snapshot that stage.sh has made.
#   SURVEY  if set, also looks for what a snapshot cannot hold
# Reads the ids of objects that the host has. Writes lines of "word value", an empty line, and a
# pack of everything else.
echo "head $head"
echo "commit $commit"

peeled='%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)'
agent for-each-ref --format="$peeled %(refname)" refs/heads refs/tags refs/stash >"$SHADOW/side"
if grep -q ' refs/stash$' "$SHADOW/side"; then
    agent rev-list -g --skip=1 refs/stash | sed 's|$| refs/stash|' >>"$SHADOW/side"
fi
sed 's/^/ref /' "$SHADOW/side"

for file in "$PRIVATE"/lfs/objects/*/*/* "$SHADOW"/lfs/objects/*/*/*; do
    [ ! -f "$file" ] || echo_line "lfs $file"
done

if [ -n "$SURVEY" ]; then
    survey "$tree"
else
    # A folder is listed too if it merely has no other files yet, so each is asked about by name.
    ignored | sed -n '/^[^:]/s|/$||p' >"$SHADOW/closed"
    [ ! -s "$SHADOW/closed" ] ||
        shadow check-ignore --no-index --stdin <"$SHADOW/closed" | sed 's/^/closed /'
fi
echo

# Searching for deltas and compressing hard would take most of the time of a large change.
{
    echo "$commit"
    sed 's/ .*//' "$SHADOW/side"
    echo "$known" | shadow cat-file --batch-check='^%(objectname)' | sed '/ missing$/d'
} | shadow pack-objects --revs --stdout --quiet --delta-base-offset --window=0 --compression=1

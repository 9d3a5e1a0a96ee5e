# Reads a pack that holds the parcel NEW, and does to the folders what was done to them since OLD.
plain unpack-objects -q
EMPTY=$(plain mktree </dev/null)

has_changed() { [ "$(id_of "$OLD" "$1")" != "$(id_of "$NEW" "$1")" ]; }

# Takes the folder $2 from the tree $3 to the entry $1, touching only the files that differ.
follow() (
    to=$(id_of "$NEW" "$1") from=${3:-$EMPTY}
    [ -n "$to" ] && [ "$to" != "$from" ] || exit 0
    mkdir -p "$2"
    cd "$2"
    export GIT_INDEX_FILE="$SHADOW/following"
    plain -c core.quotePath=false diff-tree -r --name-only --diff-filter=D "$from" "$to" |
        while IFS= read -r path; do rm -f "./$path"; done
    plain read-tree "$to"
    plain diff-tree -r -z --name-only --diff-filter=d "$from" "$to" |
        plain --work-tree=. checkout-index --force -z --stdin
)

number=0
for folder; do
    number=$((number + 1))
    follow "folder-$number" "$folder" "$(id_of "$OLD" "folder-$number")"
done

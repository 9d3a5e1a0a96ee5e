# Starts a parcel with the folders. Lines of "note WORDS" on standard error are for the user.
: >"$SHADOW/entries"

add_text() { echo "100644 blob $(plain hash-object -w --stdin)$TAB$1" >>"$SHADOW/entries"; }

# The id of the entry $1.
added() { sed -n "s/^[^ ]* [^ ]* \(.*\)$TAB$1\$/\1/p" "$SHADOW/entries"; }

# Adds the folder $2 as the entry $1, without what the pathspec $3 excludes.
add_folder() (
    cd "$2" 2>/dev/null || exit 0
    export GIT_INDEX_FILE="$SHADOW/index-$1"
    plain --work-tree=. add --all --force --ignore-errors -- ${3:+"$3"} || [ $? = 1 ]
    tree=$(plain write-tree)
    echo "040000 tree $tree$TAB$1" >>"$SHADOW/entries"
)

number=0
for folder; do
    number=$((number + 1))
    size=$(du -sk "$folder" 2>/dev/null | sed 's/[^0-9].*//')
    if [ "${size:-0}" -le 262144 ]; then
        add_folder "folder-$number" "$folder"
    else
        echo_line "note $folder is over 256 MiB, and was not brought out of the sandbox" >&2
    fi
done

# Starts a parcel with the folders. Lines of "note WORDS" on standard error are for the user.
: >"$SHADOW/entries"

add_text() { echo "100644 blob $(plain hash-object -w --stdin)$TAB$1" >>"$SHADOW/entries"; }

add_folder() (
    cd "$2" 2>/dev/null || exit 0
    export GIT_INDEX_FILE="$SHADOW/index-$1"
    plain --work-tree=. add --all --force --ignore-errors || [ $? = 1 ]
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

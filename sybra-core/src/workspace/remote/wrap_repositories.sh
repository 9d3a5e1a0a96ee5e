# Adds the repositories inside the tree, of which stage.sh has made a snapshot, to the parcel.

# Adds the one in the folder $1. If $2 is set, its working files are in no other snapshot.
add_repository() (
    path=$1 files=-
    case $path in \"*) ;; *) [ -e "./$path/.git" ] || exit 0 ;; esac
    if ! git_dir=$(inner rev-parse --absolute-git-dir 2>/dev/null) || [ ! -d "$git_dir/objects" ]; then
        echo_line "note the repository in $path cannot be brought out of the sandbox" >&2
        exit 0
    fi
    key=$(echo_line "$path" | plain hash-object --stdin)
    [ -z "$2" ] || files=$(inner_files)
    [ ! -f "./$path/.git" ] || add_text "link-$key" <"./$path/.git"
    inner_refs | add_text "refs-$key"
    add_folder "git-$key" "$git_dir" ':!*.lock'
    ids=$(added "refs-$key")$TAB$(added "git-$key")$TAB
    echo_line "$key$TAB$files$TAB$ids$git_dir$TAB$path" >>"$SHADOW/repositories"

    [ -n "$2" ] || exit 0
    {
        inner ls-tree -r -d "$files" | submodules | sed "s/^[^$TAB]*$TAB//"
        with_own_index ls-files --others --exclude-standard | sed -n 's|/$||p'
    } | while IFS= read -r within; do add_repository "$1/$within" whole </dev/null; done
)

: >"$SHADOW/repositories"
{
    shadow ls-tree -r -d "$tree" | while IFS=$TAB read -r entry path; do
        case $entry in
            160000*) echo_line "$path${TAB}whole" ;;
            *) [ ! -e "./$path/.git" ] || echo_line "$path" ;;
        esac
    done
    sed "s/\$/${TAB}whole/" "$SHADOW/nested"
    sed -n 's/^gap the history of the repository in //p' "$SHADOW/gaps"
} | sort -u -t "$TAB" -k 1,1 | while IFS=$TAB read -r path whole; do
    add_repository "$path" "$whole" </dev/null
done
add_text repositories <"$SHADOW/repositories"
